include { LEANPLEX_PHENOTYPE             } from '../modules/leanplex/phenotype/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN } from '../modules/leanplex/task/main'
include { batches ; own ; planning       } from './utils/inputs'

workflow PHENOTYPE {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex
    options  // those of `leanplex phenotype apply`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('phenotype', projects, model, options)))
    LEANPLEX_PHENOTYPE(inputs.files, inputs.sheets, model)
    results = own(LEANPLEX_PHENOTYPE.out.results)
    versions = LEANPLEX_PHENOTYPE.out.versions

    emit:
    results
    versions
}
