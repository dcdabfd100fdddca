// Stages the jobs that Python writes. Their files may be in a bucket or on a web server, where each
// question costs a request, and links, real paths and permissions do not exist.
// This file includes nothing: 25.04's strict parser refuses that in one that several others include.

def at(address) {
    return file(address, glob: false)
}

def isLocal(path) {
    return path.scheme == 'file'
}

// Without links, as far as the path exists.
def resolved(path) {
    if (!isLocal(path) || !path.parent) {
        return path
    }
    return path.exists() ? path.toRealPath() : resolved(path.parent).resolve(path.name).normalize()
}

// Not listFiles(), which would ask about every entry again.
def entries(folder) {
    return java.nio.file.Files.newDirectoryStream(folder).withCloseable { stream -> stream.toList() }
}

// Free for a fresh entry: S3's remembers its listing once, and Google's folders end in a slash.
def isFolder(entry) {
    return entry.scheme == 'gs' ? entry.toString().endsWith('/') : entry.isDirectory()
}

// The files and links under a folder, by relative name.
def filesUnder(folder) {
    return (folder.isDirectory() ? entries(folder) : []).findAll { entry -> entry.name != '.partial' }.collectEntries { entry ->
        isFolder(entry) && !isLink(entry) ? filesUnder(entry).collectEntries { name, path -> ["${entry.name}/${name}".toString(), path] } : [(entry.name): entry]
    }
}

def isLink(path) {
    return isLocal(path) && path.isLink()
}

def readJson(path) {
    return new groovy.json.JsonSlurper().parseText(path.getText('UTF-8'))
}

// Those of the addresses that exist. A name that starts with * stands for all that end like it.
def existing(addresses) {
    return addresses.groupBy { address -> address.take(address.lastIndexOf('/') + 1) }.collectMany { folder, sought ->
        try {
            def ending = sought.find { address -> address.startsWith("${folder}*.") }?.drop(folder.size() + 1)
            def wanted = entries(at(folder)).findAll { entry -> folder + entry.name in sought || (ending && entry.name.endsWith(ending)) }
            return wanted.findAll { entry -> !isLocal(entry) || entry.canRead() }.collect { entry -> folder + entry.name }.sort()
        }
        catch (Exception _cannotBeListed) {
            // Nextflow waits three seconds before it believes a web server's 404, so ask the server first.
            def absent = sought.findAll { address -> address.startsWith('http') && at(address).toUri().toURL().openConnection().tap { request -> request.requestMethod = 'HEAD' }.responseCode == 404 }
            return (sought - absent).findAll { address -> at(address).exists() }
        }
    }
}

// A file that is written once for each key, so that -resume finds it unchanged.
def kept(key, name, write) {
    def path = workflow.workDir.resolve("kept/${key.md5()}/${name}")
    if (!path.exists()) {
        path.parent.mkdirs()
        path.resolveSibling(".${java.util.UUID.randomUUID()}").tap(write).moveTo(path)
    }
    return path
}

// Nextflow lets the shell expand $NAME, wildcards and braces in a path that it stages, so that
// core[1].csv would stage core1.csv. Such a file goes through a plainly named copy.
def stageable(path) {
    if (!(resolved(path).toString() =~ '[*?\\[{\\p{Cntrl}]|[$][^(]')) {
        return path
    }
    return kept("${path.toUriString()} ${path.size()} ${path.lastModified()}", path.name.replaceAll('[^\\w.]', '_')) { copy -> resolved(path).copyTo(copy) }
}

// The paths to stage for a job, by kind. The job itself goes along as a sheet.
def pathsOf(job) {
    def files = ['table', 'image', 'mask', 'sheet'].collectEntries { kind -> [kind, existing(job.files?.get(kind) ?: [])] }
    def paths = files.collectEntries { kind, addresses -> [kind, addresses.collect { address -> stageable(at(address)) }] }
    // Nextflow's cache does not look inside a staged folder, such as a Zarr store.
    def inside = (paths.table + paths.sheet).collect { path -> filesUnder(path).collect { name, file -> "${name} ${file.lastModified()}" }.sort().join().md5() }
    def text = groovy.json.JsonOutput.toJson(job + [files: files, inside: inside])
    return paths + [sheet: paths.sheet + [kept(text, 'leanplex-job.json') { path -> path.write(text, 'UTF-8') }]]
}

// A step's first two inputs, from a channel of [meta, job].
def staged(jobs) {
    return jobs.multiMap { meta, job ->
        def paths = pathsOf(job)
        files: [meta, paths.table, paths.image, paths.mask]
        sheets: paths.sheet
    }
}

// The input of LEANPLEX_TASK, which `answers` turns from a folder into what it says.
def ask(meta, job) {
    return [meta, pathsOf(job).sheet]
}

// Asks for a step's manifest.
def planning(step, projects, model, options) {
    def paths = options.findAll { _name, value -> value instanceof Path }
    return projects.combine(model.map { path -> [path instanceof Path ? path.toUriString() : null] }).map { meta, project, address ->
        def sheets = project.sheets + paths.collectEntries { name, path -> [name, path.toUriString()] }
        def files = [sheet: ([address, sheets.samples] + project.rows.markers).findAll().unique()]
        ask(meta, project + [task: 'plan', step: step, model: address, options: options - paths, sheets: sheets, files: files])
    }
}

def answers(folders) {
    return folders.map { meta, folder -> [meta, readJson(folder.resolve('result.json'))] }
}

// A job as a task of the project with this meta map, which `own` gives back.
def taskOf(meta, job) {
    return [[id: job.id ?: meta.id, gpu: job.gpu, project: meta] + job.subMap('slide', 'folder'), job]
}

def own(outputs) {
    return outputs.map { meta, path -> [meta.project, path] }
}

def batches(plans) {
    return staged(answers(plans).flatMap { meta, manifest -> manifest.batches.collect { job -> taskOf(meta, job) } })
}
