include { LEANPLEX_IMPUTE                                  } from '../modules/leanplex/impute/main'
include { LEANPLEX_SUMMARISE                               } from '../modules/leanplex/summarise/main'
include { flags ; readsPixels ; stageable ; staged ; whole } from './utils/inputs'

// Row numbers, in batches of up to `megabytes`. The tables of one sample stay together.
def batches(rows, megabytes) {
    def all = []
    rows.indices.groupBy { number -> rows[number].sample }.values().each { numbers ->
        def bytes = rows[numbers].sum { row -> stageable(file(row.table, glob: false)).size() }
        if (!all || all.last().bytes + bytes > megabytes * 1e6) {
            all << [bytes: 0, numbers: []]
        }
        all.last().bytes += bytes
        all.last().numbers += numbers
    }
    return all.numbers
}

workflow IMPUTE {
    take:
    projects  // [meta, project] from OPEN
    model     // a value channel with model.leanplex
    options   // those of `leanplex impute`, such as [all_markers: true]
    megabytes // of tables in one task

    main:
    LEANPLEX_IMPUTE(
        projects.combine(model).flatMap { meta, project, path ->
            def pixels = options.images || readsPixels(path)
            batches(project.rows, megabytes).collect { numbers ->
                def batch = [id: project.rows[numbers[0]].sample.replaceAll('\\W', '_'), project: meta]
                def names = numbers.collectEntries { number -> [project.rows[number].table, project.table_names[number]] }
                // The project's first table comes along, because all follow its column order.
                staged(batch, project, ([0] + numbers).unique(), pixels ? numbers : [], [names: names, links: options.images ? project.links : [:]])
            }
        },
        model,
        channel.value(flags(options)),
    )
    // Sorted, so that the order in which tasks finish does not defeat -resume.
    checks = LEANPLEX_IMPUTE.out.checks.map { batch, folder -> [batch.project, folder] }.groupTuple(sort: true)
    tables = LEANPLEX_IMPUTE.out.results.map { batch, folder -> [batch.project, folder] }.groupTuple()

    LEANPLEX_SUMMARISE(whole(projects, channel.value(false)).join(checks), model, channel.value(flags(options)))
    results = tables.join(LEANPLEX_SUMMARISE.out.results).map { meta, folders, summary -> [meta, folders + [summary]] }
    refused = LEANPLEX_SUMMARISE.out.refused
    versions = LEANPLEX_IMPUTE.out.versions.first().mix(LEANPLEX_SUMMARISE.out.versions)

    emit:
    results  // [meta, folders that merge into the project]
    refused  // [meta, a line for each refused sample]
    versions
}
