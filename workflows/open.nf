include { LEANPLEX_FIND ; LEANPLEX_FIND as LEANPLEX_FOLLOW                   } from '../modules/leanplex/find/main'
include { stageable                                                          } from './utils/inputs'
include { at ; entries ; isFolder ; isLocal ; isServed ; readJson ; resolved } from './utils/storage'

// Every file that could belong to a project, relative to it. Python decides which do.
def listing(folder, depth) {
    def tops = ['quantification', 'segmentation', 'dearray', 'tma_dearray', 'background', 'backsub', 'registration']
    return entries(folder)
        .findAll { entry -> !entry.name.startsWith('.') }
        .collectMany { entry ->
            if (!isFolder(entry)) {
                return [entry.name]
            }
            def enter = (depth == 0 ? entry.name in tops : depth < 3) && (!isLocal(entry) || entry.canRead())
            enter ? listing(entry, depth + 1).collect { name -> "${entry.name}/${name}".toString() } : []
        }
        .sort()
}

def folderOf(address) {
    return address.take(address.lastIndexOf('/') + 1)
}

// Of the places where each table's records of imputed and repaired values would be, those that exist.
def recordsAmong(places) {
    def wanted = places.flatten().toSet()
    def found = wanted.groupBy { address -> folderOf(address) }.collectEntries { folder, addresses ->
        try {
            return [folder, entries(at(folder)).collect { entry -> folder + entry.name }]
        }
        catch (Exception _cannotBeListed) {
            return [folder, addresses.findAll { address -> isServed(at(address)) }]
        }
    }
    // A table that joins several images has repairs under names that only its rows tell.
    def unclaimed = found.collectEntries { folder, addresses -> [folder, addresses.findAll { address -> address.endsWith('.repaired.parquet') && !(address in wanted) }] }
    def present = found.values().flatten().toSet()
    return places.collect { addresses ->
        (addresses.findAll { address -> address in present } + addresses.collectMany { address -> unclaimed[folderOf(address)] }).unique().sort()
    }
}

// The real address of each table that is reached through a link.
def linkTargets(rows) {
    return rows.table.collectEntries { address -> [address, resolved(at(address)).toUriString()] }.findAll { address, target -> address.startsWith('/') && target != address }
}

// Finds the tables, sheets, images and masks of any INPUT.
workflow OPEN {
    take:
    inputs // [meta, INPUT, samples file or null, marker sheet or null]

    main:
    sources = inputs.map { meta, source, _samples, _markers ->
        // In a samplesheet, .. means the parent of its real folder, not of a link to that.
        def address = (isLocal(source) ? resolved(source.parent).resolve(source.name) : source).normalize().toUriString()
        source.isDirectory() ? [meta, address, listing(source, 0), []] : [meta, address, [], stageable(source)]
    }
    LEANPLEX_FIND(sources)

    // A linked table's records lie beside its target, which only this machine can see.
    found = LEANPLEX_FIND.out.plan
        .map { meta, json -> [meta, json, linkTargets(readJson(json).rows)] }
        .branch { _meta, _json, targets ->
            linked: targets
            plain: true
        }
    LEANPLEX_FOLLOW(found.linked.join(sources).map { meta, _json, targets, address, names, source -> [meta + [targets: targets], address, names, source] })

    projects = found.plain
        .map { meta, json, _targets -> [meta, json] }
        .mix(LEANPLEX_FOLLOW.out.plan.map { meta, json -> [meta - meta.subMap('targets'), json] })
        .join(inputs)
        .map { meta, json, _source, samples, markers ->
            def plan = readJson(json)
            [meta, plan + [records: recordsAmong(plan.records), samples: samples ?: (plan.samples ? at(plan.samples) : null), markers: markers]]
        }
    versions = LEANPLEX_FIND.out.versions

    emit:
    projects // [meta, project]
    versions
}
