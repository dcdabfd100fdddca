include { LEANPLEX_TASK as LEANPLEX_FIND                               } from '../modules/leanplex/task/main'
include { answers ; ask ; at ; entries ; isFolder ; isLocal ; resolved } from './utils/inputs'

// A Zarr store is one table.
def isStore(path) {
    return path.name.toLowerCase().endsWith('.zarr')
}

// Every file that could belong to a project, relative to it. Python decides which do.
def listing(folder, depth) {
    def tops = ['quantification', 'segmentation', 'dearray', 'tma_dearray', 'background', 'backsub', 'registration', 'intensities', 'regionprops', 'img', 'masks']
    return entries(folder).findAll { entry -> !entry.name.startsWith('.') }.collectMany { entry ->
        if (isStore(entry) || !isFolder(entry)) {
            return [entry.name]
        }
        def enter = (depth == 0 ? entry.name in tops : depth < 3) && (!isLocal(entry) || entry.canRead())
        enter ? listing(entry, depth + 1).collect { name -> "${entry.name}/${name}".toString() } : []
    }
}

// Finds the tables, sheets, images and masks of any INPUT.
workflow OPEN {
    take:
    inputs // [meta, INPUT, samples file or null, marker sheet or null]

    main:
    jobs = inputs.map { meta, source, samples, markers ->
        // In a samplesheet, .. means the parent of its real folder, not of a link to that.
        def address = (isLocal(source) ? resolved(source.parent).resolve(source.name) : source).normalize().toUriString()
        def names = source.isDirectory() && !isStore(source) ? listing(source, 0).sort() : null
        def sheets = [samples: samples, markers: markers].findAll { _name, path -> path != null }.collectEntries { name, path -> [name, path.toUriString()] }
        ask(meta, [task: 'find', input: address, names: names, sheets: sheets, files: [sheet: names == null ? [address] : []]])
    }
    // A linked table's records lie beside its target, which only this machine can see.
    projects = answers(LEANPLEX_FIND(jobs)).map { meta, project ->
        def addresses = (project.rows.table + project.rows.markers + project.links.values()).findAll()
        [meta, project + [real: addresses.collectEntries { address -> [address, address.startsWith('/') ? resolved(at(address)).toUriString() : address] }]]
    }

    emit:
    projects // [meta, project]
}
