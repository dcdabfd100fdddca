include { LEANPLEX_EVALUATE              } from '../modules/leanplex/evaluate/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow EVALUATE {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex
    options  // those of `leanplex evaluate`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('evaluate', projects, model, options)))
    LEANPLEX_EVALUATE(inputs.files, inputs.sheets, model)
    results = own(LEANPLEX_EVALUATE.out.results)
    versions = LEANPLEX_EVALUATE.out.versions

    emit:
    results
    versions
}
