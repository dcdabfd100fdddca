include { LEANPLEX_ORDER            } from '../modules/leanplex/order/main'
include { flags ; stageable ; whole } from './utils/inputs'

workflow ORDER {
    take:
    projects // [meta, project] from OPEN
    options  // those of `leanplex order`

    main:
    LEANPLEX_ORDER(
        whole(projects, channel.value(false)),
        channel.value(stageable(options.partition)),
        channel.value(flags(options + [partition: null])),
    )
    results = LEANPLEX_ORDER.out.results
    versions = LEANPLEX_ORDER.out.versions

    emit:
    results  // [meta, folder]
    versions
}
