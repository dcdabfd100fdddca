// A step's folder is replaced as a whole, which publishDir cannot do. Python decides whether it may be.

include { LEANPLEX_TASK as LEANPLEX_MAKE_ROOM                                      } from '../modules/leanplex/task/main'
include { answers ; ask ; at ; filesUnder ; isLink ; isLocal ; readJson ; resolved } from './utils/inputs'

def checksum(path) {
    def digest = java.security.MessageDigest.getInstance('SHA-256')
    path.withInputStream { stream -> stream.transferTo(new java.security.DigestOutputStream(java.io.OutputStream.nullOutputStream(), digest)) }
    return digest.digest().encodeHex().toString()
}

// What Python needs to know of a folder. It is told only of the `files` given.
def stateOf(step, out, files, withChecksums) {
    return [
        step: step,
        out: resolved(out).toUriString(),
        text: files['run.json']?.getText('UTF-8'),
        times: files.collectEntries { name, path -> [name, isLink(path) ? 0 : path.lastModified()] },
        checksums: files.findAll { _name, path -> withChecksums && !isLink(path) }.collectEntries { name, path -> [name, checksum(path)] },
    ]
}

def withFolder(path) {
    path.parent.mkdirs()
    return path
}

// In these orders run.json covers every file that is there, and each is whole, wherever the run is killed.
def replace(job, remove) {
    def out = at(job.earlier.out)
    if (stateOf(job.earlier.step, out, filesUnder(out), false).times != job.earlier.times) {
        error("${job.earlier.out} changed just as the results were ready. Run again with -resume.")
    }
    def sources = job.folders.collectEntries { folder -> filesUnder(at(folder)) }.subMap(['run.json'] + job.record.files)
    def drafts = isLocal(out) ? sources.collectEntries { name, path -> [name, path.copyTo(withFolder(out.resolve(".partial/${name}")))] } : sources
    remove.each { name -> java.nio.file.Files.delete(out.resolve(name)) }
    drafts.each { name, path -> isLocal(out) ? path.moveTo(withFolder(out.resolve(name))) : path.copyTo(out.resolve(name)) }
    def links = job.links.subMap(job.record.files - sources.keySet()).collectEntries { name, address -> [out.resolve(name), at(job.real[address])] }
    if (!links.every { link, target -> isLocal(link) && isLocal(target) }) {
        return log.warn("${job.earlier.out} gets no links to the images, because links need local files.")
    }
    links.each { link, target -> java.nio.file.Files.createSymbolicLink(withFolder(link), target) }
    return isLocal(out) && out.resolve('.partial').deleteDir()
}

workflow PUBLISH {
    take:
    results // [step, its folder, the tasks' folders with run.json in the last, project]

    main:
    jobs = results
        .filter { _result -> !workflow.stubRun }
        .map { step, out, folders, project ->
            def record = folders.last().resolve('run.json')
            def job = [task: 'make room', earlier: stateOf(step, out, filesUnder(out), true), record: readJson(record), text: record.getText('UTF-8')]
            [[id: step, out: out.toUriString()], job + project.subMap('real', 'links', 'given', 'overwrite') + [folders: folders.collect { folder -> folder.toUriString() }]]
        }
        .branch { _meta, job ->
            empty: !job.earlier.times
            same: job.earlier.text == job.text && job.record.files.every { name -> job.earlier.times.containsKey(name) && job.earlier.checksums[name] == job.record.checksums[name] }
            used: true
        }
    cleared = jobs.used.join(answers(LEANPLEX_MAKE_ROOM(jobs.used.map { meta, job -> ask(meta, job) })))
    done = cleared.mix(jobs.empty.map { meta, job -> [meta, job, [remove: []]] }).map { _meta, job, answer -> replace(job, answer.remove) }.count()

    emit:
    done // once everything is published
}
