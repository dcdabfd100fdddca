include { LEANPLEX_DESIGN                     } from '../modules/leanplex/design/main'
include { flags ; stageable ; usesGpu ; whole } from './utils/inputs'

workflow DESIGN {
    take:
    pilots  // [meta, project] from OPEN
    options // those of `leanplex design`, such as [size: 9, gates: file('gates.csv')]

    main:
    def sheets = ['cell_types', 'weights', 'gates']
    def pixels = options.imputer in ['mae', 'mevae'] || options.method == 'gradient'
    def gpu = usesGpu(options, pixels || !(options.imputer in ['linear', 'substitution']))
    LEANPLEX_DESIGN(
        whole(pilots.map { meta, project -> [meta + [gpu: gpu], project] }, channel.value(pixels)),
        channel.value(sheets.collect { name -> stageable(options[name]) }),
        channel.value(flags(options.findAll { name, _value -> !(name in sheets) })),
    )
    results = LEANPLEX_DESIGN.out.results.map { meta, folder -> [meta - [gpu: gpu], folder] }
    model = LEANPLEX_DESIGN.out.model.map { meta, path -> [meta - [gpu: gpu], path] }
    versions = LEANPLEX_DESIGN.out.versions

    emit:
    results  // [meta, folder]
    model    // [meta, model.leanplex]
    versions
}
