include { LEANPLEX_DESIGN                } from '../modules/leanplex/design/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow DESIGN {
    take:
    projects // [meta, project] from OPEN
    options  // those of `leanplex design`, such as [size: 9, gates: file('gates.csv')]

    main:
    inputs = batches(LEANPLEX_PLAN(planning('design', projects, channel.value([]), options)))
    LEANPLEX_DESIGN(inputs.files, inputs.sheets)
    results = own(LEANPLEX_DESIGN.out.results)
    model = own(LEANPLEX_DESIGN.out.model)
    versions = LEANPLEX_DESIGN.out.versions

    emit:
    results
    model
    versions
}
