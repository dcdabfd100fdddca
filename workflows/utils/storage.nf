// Files that may be in a bucket or on a web server. There each question costs a request, and
// links, real paths and permissions do not exist.

def isLocal(path) {
    return path.scheme == 'file'
}

def at(address) {
    return file(address, glob: false)
}

def readJson(path) {
    return new groovy.json.JsonSlurper().parseText(path.getText('UTF-8'))
}

def writeText(path, text) {
    path.parent.mkdirs()
    path.write(text, 'UTF-8')
}

def writeJson(path, content) {
    writeText(path, groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(content)) + '\n')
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
    return entries(folder).collectEntries { entry ->
        isFolder(entry) && !(isLocal(entry) && entry.isLink())
            ? filesUnder(entry).collectEntries { name, path -> ["${entry.name}/${name}".toString(), path] }
            : [(entry.name): entry]
    }
}

// A file's size and time, or null if it cannot be read.
def stamp(path) {
    try {
        def found = java.nio.file.Files.readAttributes(path, java.nio.file.attribute.BasicFileAttributes)
        return isLocal(path) && !path.canRead() ? null : [bytes: found.size(), time: found.lastModifiedTime()?.toString()]
    }
    catch (java.io.IOException _absent) {
        return null
    }
}

// Nextflow waits three seconds before it believes a web server's 404, so ask the server first.
def isServed(path) {
    if (path.scheme in ['http', 'https']) {
        def request = path.toUri().toURL().openConnection()
        request.requestMethod = 'HEAD'
        if (request.responseCode == 404) {
            return false
        }
    }
    return path.exists()
}

// Without links, as far as the path exists.
def resolved(path) {
    if (!isLocal(path) || !path.parent) {
        return path
    }
    return path.exists() ? path.toRealPath() : resolved(path.parent).resolve(path.name).normalize()
}
