include { LEANPLEX_SIGNATURES       } from '../modules/leanplex/signatures/main'
include { flags ; stageable ; whole } from './utils/inputs'

workflow SIGNATURES {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex, or with [] to learn one
    options  // those of `leanplex signatures`

    main:
    LEANPLEX_SIGNATURES(
        whole(projects, channel.value(true)),
        model,
        channel.value(stageable(options.regions)),
        channel.value(flags(options + [regions: null])),
    )
    results = LEANPLEX_SIGNATURES.out.results
    versions = LEANPLEX_SIGNATURES.out.versions

    emit:
    results  // [meta, folder]
    versions
}
