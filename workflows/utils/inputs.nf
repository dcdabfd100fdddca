// The modules' inputs. Options and layouts go as lists and text, because -resume compares a map's
// values but not its keys, and would take [rounds: 3] for [size: 3].
// This file includes nothing: 25.04's strict parser refuses that in one that several others include.

// Nextflow lets the shell expand $NAME, wildcards and braces in a path that it stages, so that
// core[1].csv would stage core1.csv. Such a file goes through a plainly named copy.
def stageable(path) {
    if (path == null) {
        return []
    }
    if (path.scheme == 'file' && !path.exists()) {
        error("${path.toUriString()} does not exist. Check the path.")
    }
    def real = path.scheme == 'file' ? path.toRealPath() : path
    if (!(real.toString() =~ '[*?\\[{\\p{Cntrl}]|[$][^(]')) {
        return path
    }
    def version = "${real.toUriString()} ${real.size()} ${real.lastModified()}".md5()
    def copy = workflow.workDir.resolve("renamed/${version}/${path.name.replaceAll('[^\\w.]', '_')}")
    if (!copy.exists()) {
        copy.parent.mkdirs()
        real.copyTo(copy.resolveSibling(".${java.util.UUID.randomUUID()}")).moveTo(copy)
    }
    return copy
}

// [all_markers: true, keep: 'A,B'] gives ['--all-markers', '--keep=A,B'].
def flags(options) {
    return options
        .findAll { _name, value -> value != null && value != false }
        .collect { name, value -> "--${name.replace('_', '-')}${value instanceof Boolean ? '' : '=' + value}".toString() }
}

// Whether a model reads images and masks. Its description is the first member of the zip.
def readsPixels(model) {
    try {
        def description = model.withInputStream { stream ->
            def archive = new java.util.zip.ZipInputStream(stream)
            archive.nextEntry ? new groovy.json.JsonSlurper().parse(archive) : [:]
        }
        return description.imputer in ['mae', 'mevae'] || description.features.any { feature -> !(feature.kind in ['mean', 'shape']) }
    }
    catch (Exception _damaged) {
        // The task that opens it says so more clearly.
        return false
    }
}

// `networks` says whether the step would run any on Keras.
def usesGpu(options, networks) {
    return options.device == 'gpu' || (networks && options.device != 'cpu')
}

// The tables, sheets and records of the rows `numbers`, and the images and masks of `pictured`.
def addressesOf(project, numbers, pictured) {
    def rows = project.rows[numbers]
    def pictures = project.rows[pictured].image + project.rows[pictured].mask
    return (rows.table + rows.markers + project.records[numbers].flatten() + pictures).findAll().unique(false)
}

// The first input of a module, for some rows of a project.
def staged(meta, project, numbers, pictured, more) {
    def rows = project.rows[numbers]
    def addresses = addressesOf(project, numbers, pictured)
    def files = addresses.collect { address -> stageable(file(address, glob: false)) }
    def targets = project.targets?.subMap(rows.table) ?: [:]
    def layout = groovy.json.JsonOutput.toJson([rows: rows, files: addresses, targets: targets, lone: project.lone] + more)
    return [meta, layout, files, stageable(project.samples), stageable(project.markers)]
}

// Every row of each project in a channel. `pixels` is a value channel: stage the images too?
def whole(projects, pixels) {
    return projects.combine(pixels).map { meta, project, wanted ->
        staged(meta, project, project.rows.indices, wanted ? project.rows.indices : [], [:])
    }
}
