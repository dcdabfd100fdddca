include { LEANPLEX_SIGNATURES            } from '../modules/leanplex/signatures/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow SIGNATURES {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex, or with [] to learn one
    options  // those of `leanplex signatures`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('signatures', projects, model, options)))
    LEANPLEX_SIGNATURES(inputs.files, inputs.sheets, model)
    results = own(LEANPLEX_SIGNATURES.out.results)
    versions = LEANPLEX_SIGNATURES.out.versions

    emit:
    results
    versions
}
