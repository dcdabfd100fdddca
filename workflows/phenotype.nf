include { LEANPLEX_PHENOTYPE          } from '../modules/leanplex/phenotype/main'
include { flags ; readsPixels ; whole } from './utils/inputs'

workflow PHENOTYPE {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex
    options  // those of `leanplex phenotype apply`

    main:
    LEANPLEX_PHENOTYPE(
        whole(projects, model.map { path -> readsPixels(path) }),
        model,
        channel.value(flags(options)),
    )
    results = LEANPLEX_PHENOTYPE.out.results
    versions = LEANPLEX_PHENOTYPE.out.versions

    emit:
    results  // [meta, folder]
    versions
}
