include { LEANPLEX_COMPARE               } from '../modules/leanplex/compare/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow COMPARE {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex
    options  // those of `leanplex compare`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('compare', projects, model, options)))
    LEANPLEX_COMPARE(inputs.files, inputs.sheets, model)
    LEANPLEX_COMPARE.out.warnings.subscribe { path -> log.warn(path.getText('UTF-8')) }
    results = own(LEANPLEX_COMPARE.out.results)
    versions = LEANPLEX_COMPARE.out.versions

    emit:
    results
    versions
}
