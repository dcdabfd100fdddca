include { LEANPLEX_EVALUATE                                 } from '../modules/leanplex/evaluate/main'
include { flags ; readsPixels ; stageable ; usesGpu ; whole } from './utils/inputs'

workflow EVALUATE {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex
    options  // those of `leanplex evaluate`, such as [gates: file('gates.csv')]

    main:
    pixels = model.map { path -> readsPixels(path) }
    LEANPLEX_EVALUATE(
        whole(projects.combine(pixels).map { meta, project, networks -> [meta + [gpu: usesGpu(options, networks)], project] }, pixels),
        model,
        channel.value([stageable(options.cell_types), stageable(options.gates)]),
        channel.value(flags(options.subMap('device'))),
    )
    results = LEANPLEX_EVALUATE.out.results.map { meta, folder -> [meta - meta.subMap('gpu'), folder] }
    versions = LEANPLEX_EVALUATE.out.versions

    emit:
    results  // [meta, folder]
    versions
}
