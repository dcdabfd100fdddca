include { LEANPLEX_FIND } from '../modules/leanplex/find/main'
include { stageable     } from './utils/inputs'

// Every file that could belong to a project, relative to it. Python decides which do.
def listing(folder, depth) {
    return (folder.listFiles() as List)
        .findAll { entry -> !entry.name.startsWith('.') }
        .collectMany { entry ->
            if (!entry.isDirectory()) {
                return [entry.name]
            }
            def enter = depth > 0 && entry != workflow.workDir && entry.canRead()
            enter ? listing(entry, depth - 1).collect { name -> "${entry.name}/${name}".toString() } : []
        }
        .sort()
}

// Finds the tables, sheets, images and masks of any INPUT.
workflow OPEN {
    take:
    inputs // [meta, INPUT, samples file or null, marker sheet or null]

    main:
    LEANPLEX_FIND(
        inputs.map { meta, source, _samples, _markers ->
            // In a samplesheet, .. means the parent of its real folder, not of a link to that.
            def folder = source.scheme == 'file' ? source.parent.toRealPath() : source.parent
            def address = folder.resolve(source.name).normalize().toUriString()
            source.isDirectory() ? [meta, address, listing(source, 3), []] : [meta, address, [], stageable(source)]
        }
    )
    projects = LEANPLEX_FIND.out.plan
        .join(inputs)
        .map { meta, json, _source, samples, markers ->
            def plan = new groovy.json.JsonSlurper().parseText(json.getText('UTF-8'))
            [meta, plan + [samples: samples ?: (plan.samples ? file(plan.samples, glob: false) : null), markers: markers]]
        }
    versions = LEANPLEX_FIND.out.versions

    emit:
    projects // [meta, project]
    versions
}
