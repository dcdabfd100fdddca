// Pieces of shell that the modules share.

// One word, whatever characters the value holds.
def quote(value) {
    return "'" + value.toString().replace("'", "'\\''") + "'"
}

def words(values) {
    return values.collect { value -> quote(value) }.join(' ')
}

// An option for each of the files that is given.
def fileOptions(files) {
    return words(files.findAll { _name, file -> file instanceof Path }.collect { name, file -> "--${name}=${file}" })
}

// Writes samplesheet.csv, which names the staged files that follow as arguments.
def restore(layout) {
    return "printf %s ${quote(layout)} | python -m leanplex.pipeline restore"
}

// Images are not staged, so a task's links to them lead nowhere. Publishing makes the real ones.
def dropLinks(folder) {
    return "find ${quote(folder)} -type l -delete"
}

def writeVersions(process) {
    def version = "python -c 'from importlib.metadata import version; print(version(\"leanplex\"))'"
    return "printf '\"%s\":\\n    leanplex: %s\\n' ${quote(process)} \"\$(${version})\" > versions.yml"
}
