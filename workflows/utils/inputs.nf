// The modules' inputs. Options and layouts go as lists and text, because -resume compares a map's
// values but not its keys, and would take [rounds: 3] for [size: 3].

// Nextflow lets the shell expand $NAME, wildcards and braces in a path that it stages, so that
// core[1].csv would stage core1.csv. Such a file goes through a plainly named copy.
def stageable(path) {
    if (path == null) {
        return []
    }
    if (!path.exists()) {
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

// The given rows of a project, with their tables and sheets but no image or mask.
def staged(meta, project, numbers, more) {
    def rows = project.rows[numbers]
    def records = project.records[numbers].unique(false).findAll { address -> address && file(address, glob: false).exists() }
    def addresses = (rows.table + rows.markers + records).findAll().unique(false)
    def files = addresses.collect { address -> stageable(file(address, glob: false)) }
    def layout = groovy.json.JsonOutput.toJson([rows: rows, files: addresses] + more)
    return [meta, layout, files, stageable(project.samples), stageable(project.markers)]
}

// Every row of each project in a channel.
def whole(projects) {
    return projects.map { meta, project -> staged(meta, project, project.rows.indices, [:]) }
}
