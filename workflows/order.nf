include { LEANPLEX_ORDER                 } from '../modules/leanplex/order/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow ORDER {
    take:
    projects // [meta, project] from OPEN
    options  // those of `leanplex order`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('order', projects, channel.value([]), options)))
    LEANPLEX_ORDER(inputs.files, inputs.sheets)
    results = own(LEANPLEX_ORDER.out.results)
    versions = LEANPLEX_ORDER.out.versions

    emit:
    results
    versions
}
