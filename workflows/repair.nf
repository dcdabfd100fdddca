include { LEANPLEX_REPAIR                } from '../modules/leanplex/repair/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow REPAIR {
    take:
    projects // [meta, project] from OPEN
    options  // those of `leanplex repair`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('repair', projects, channel.value([]), options)))
    LEANPLEX_REPAIR(inputs.files, inputs.sheets)
    results = own(LEANPLEX_REPAIR.out.results)
    versions = LEANPLEX_REPAIR.out.versions

    emit:
    results
    versions
}
