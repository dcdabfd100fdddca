// A step's folder is replaced as a whole, which publishDir cannot do: it would keep the table of
// a sample that is now refused. As on the command line, run.json lists the files that are ours.

def isLocal(path) {
    return path.scheme == 'file'
}

def filesUnder(folder) {
    return (folder.listFiles() as List).collectEntries { entry ->
        entry.isDirectory() && !entry.isLink()
            ? filesUnder(entry).collectEntries { name, path -> ["${entry.name}/${name}".toString(), path] }
            : [(entry.name): entry]
    }
}

def resolved(path) {
    if (!isLocal(path) || !path.parent) {
        return path
    }
    return path.exists() ? path.toRealPath() : resolved(path.parent).resolve(path.name).normalize()
}

// The files of an earlier run of this step. Refuses a folder that holds only others.
def earlier(out) {
    if (!out.exists()) {
        return [:]
    }
    if (!out.isDirectory()) {
        error("${out} is a file, and is in the way. Move it, or choose another --outdir.")
    }
    def found = filesUnder(out).findAll { name, _path -> !name.startsWith('.') }
    def record = found['run.json'] ? new groovy.json.JsonSlurper().parseText(found['run.json'].text) : [:]
    if (found && record.command?.tokenize()?.first() != out.name) {
        error("${out} holds files that are not from --step ${out.name}. Move them, or choose another --outdir.")
    }
    return found.subMap(record.files ?: [])
}

def refuseOverwriting(out, inputs) {
    def target = resolved(out)
    inputs.findAll { given -> given.scheme == out.scheme }.each { given ->
        def paths = [resolved(given), given.parent ? resolved(given.parent).resolve(given.name) : given]
        if (paths.any { path -> path.startsWith(target) || target.startsWith(path.resolve('quantification')) }) {
            error("Writing to ${out} would overwrite or mix with the input ${given}. Choose another --outdir.")
        }
    }
}

// Merges the tasks' folders into `out`. `links` maps names in it to the addresses of images.
def publish(out, folders, links) {
    if (workflow.stubRun) {
        return null
    }
    def copies = folders.collectEntries { folder -> filesUnder(folder) }
    def record = new groovy.json.JsonSlurper().parseText(copies.remove('run.json').text)
    // An image that `--images` painted takes the place of the link to its original.
    def painted = copies.keySet().collect { name -> name - ~/[.]ome[.]tif$/ }
    def targets = links.findAll { name, _address -> !((name - ~/(?i)([.]ome)?[.]\w+$/) in painted) }.collectEntries { name, address -> [name, resolved(file(address, glob: false))] }
    if (!targets.values().every { target -> isLocal(target) && isLocal(out) }) {
        log.warn("${out.toUriString()} gets no links to the images, because links need local files.")
        targets = [:]
    }
    record.files = (copies.keySet() + targets.keySet()).sort()

    def old = earlier(out)
    def tops = record.files.collect { name -> name.tokenize('/')[0] }.toSet()
    def others = out.exists() ? filesUnder(out).keySet() - old.keySet() : []
    others.findAll { name -> name.tokenize('/')[0] in tops }.each { name ->
        error("${out}/${name} was not written by Leanplex, and is in the way. Move it, then run again with -resume.")
    }

    def partial = out.resolve('.partial')
    def place = { folder, name ->
        folder.resolve(name).parent.mkdirs()
        folder.resolve(name)
    }
    partial.deleteDir()
    copies.each { name, path -> path.copyTo(place.call(partial, name)) }
    place.call(partial, 'run.json').text = groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(record)) + '\n'

    // In this order run.json covers every file that is there, wherever the run is killed.
    old.values().each { path -> java.nio.file.Files.delete(path) }
    partial.resolve('run.json').moveTo(out.resolve('run.json'))
    copies.keySet().each { name -> partial.resolve(name).moveTo(place.call(out, name)) }
    targets.each { name, target -> java.nio.file.Files.createSymbolicLink(place.call(out, name), target) }
    partial.deleteDir()
}

// The same projects, once it is known that none of their files lies in an output folder.
def guarded(projects, outs) {
    return projects.map { meta, project ->
        def addresses = project.rows.table + project.rows.markers + project.links.values()
        outs.each { out -> refuseOverwriting(out, addresses.findAll().collect { address -> file(address, glob: false) }) }
        [meta, project]
    }
}
