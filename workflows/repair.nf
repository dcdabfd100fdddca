include { LEANPLEX_REPAIR } from '../modules/leanplex/repair/main'
include { flags ; whole   } from './utils/inputs'

// One task, because a stain that failed on one sample is learned from the others.
workflow REPAIR {
    take:
    projects // [meta, project] from OPEN
    options  // those of `leanplex repair`, such as [failed: 'CD3']

    main:
    LEANPLEX_REPAIR(whole(projects, channel.value(false)), channel.value(flags(options)))
    results = LEANPLEX_REPAIR.out.results
    versions = LEANPLEX_REPAIR.out.versions

    emit:
    results  // [meta, folder]
    versions
}
