// A step's folder is replaced as a whole, which publishDir cannot do: it would keep the table of
// a sample that is now refused. As on the command line, run.json lists the files that are ours.

include { at ; filesUnder ; isLocal ; readJson ; resolved ; writeJson } from './storage'

// The files of an earlier run of this step. Refuses a folder that holds only others.
def earlier(out) {
    if (!out.exists()) {
        return [:]
    }
    if (!out.isDirectory()) {
        error("${out.toUriString()} is a file, and is in the way. Move it, or choose another --outdir.")
    }
    def found = filesUnder(out).findAll { name, _path -> !name.startsWith('.') }
    def record = found['run.json'] ? readJson(found['run.json']) : [:]
    if (found && record.command?.tokenize()?.first() != out.name) {
        error("${out.toUriString()} holds files that are not from --step ${out.name}. Move them, or choose another --outdir.")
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

// The links to make. An image that `--images` painted takes the place of the link to its original.
def linksFor(out, project, written) {
    def painted = written.collect { name -> name - ~/[.]ome[.]tif$/ }.toSet()
    def targets = project.links
        .findAll { name, _address -> !((name - ~/(?i)([.]ome)?[.]\w+$/) in painted) }
        .collectEntries { name, address -> [name, resolved(at(address))] }
    if (targets.values().every { target -> isLocal(target) && isLocal(out) }) {
        return targets
    }
    log.warn("${out.toUriString()} gets no links to the images, because links need local files.")
    return [:]
}

def withFolder(path) {
    path.parent.mkdirs()
    return path
}

def remove(paths) {
    paths.each { path -> java.nio.file.Files.delete(path) }
}

// Merges the tasks' folders into `out`. Given a project, `out` links to its images.
def publish(out, folders, project) {
    // With nothing to publish, as after a wrong --model, an earlier result must not be lost.
    if (workflow.stubRun || !folders) {
        return null
    }
    def old = earlier(out)
    def copies = folders.collectEntries { folder -> filesUnder(folder) }
    def record = readJson(copies.remove('run.json'))
    copies += (project?.sheet_copies ?: []).collectEntries { name -> [name, copies['markers.csv']] }
    def links = project ? linksFor(out, project, copies.keySet()) : [:]
    record.files = (copies.keySet() + links.keySet()).sort()

    def tops = record.files.collect { name -> name.tokenize('/')[0] }.toSet()
    def others = out.exists() ? filesUnder(out).keySet() - old.keySet() : []
    others.findAll { name -> name.tokenize('/')[0] in tops }.each { name ->
        error("${out.toUriString()}/${name} was not written by Leanplex, and is in the way. Move it, then run again with -resume.")
    }

    // In these orders run.json covers every file that is there, and each is whole, wherever the run is killed.
    if (!isLocal(out)) {
        remove(old.values())
        writeJson(out.resolve('run.json'), record)
        return copies.each { name, path -> path.copyTo(out.resolve(name)) }
    }
    def partial = out.resolve('.partial')
    partial.deleteDir()
    copies.each { name, path -> path.copyTo(withFolder(partial.resolve(name))) }
    writeJson(partial.resolve('run.json'), record)
    remove(old.values())
    (['run.json'] + copies.keySet()).each { name -> partial.resolve(name).moveTo(withFolder(out.resolve(name))) }
    links.each { name, target -> java.nio.file.Files.createSymbolicLink(withFolder(out.resolve(name)), target) }
    partial.deleteDir()
}

// The same projects, once it is known that none of their files lies in an output folder.
def guarded(projects, outs) {
    return projects.map { meta, project ->
        def addresses = project.rows.table + project.rows.markers + project.links.values()
        outs.each { out -> refuseOverwriting(out, addresses.findAll().collect { address -> at(address) }) }
        [meta, project]
    }
}
