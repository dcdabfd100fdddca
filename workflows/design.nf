include { LEANPLEX_DESIGN           } from '../modules/leanplex/design/main'
include { flags ; stageable ; whole } from './utils/inputs'

workflow DESIGN {
    take:
    pilots  // [meta, project] from OPEN
    options // those of `leanplex design`, such as [size: 9, gates: file('gates.csv')]

    main:
    def sheets = ['cell_types', 'weights', 'gates']
    LEANPLEX_DESIGN(
        whole(pilots, channel.value(options.imputer in ['mae', 'mevae'] || options.method == 'gradient')),
        channel.value(sheets.collect { name -> stageable(options[name]) }),
        channel.value(flags(options.findAll { name, _value -> !(name in sheets) })),
    )
    results = LEANPLEX_DESIGN.out.results
    model = LEANPLEX_DESIGN.out.model
    versions = LEANPLEX_DESIGN.out.versions

    emit:
    results  // [meta, folder]
    model    // [meta, model.leanplex]
    versions
}
