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

// Limits the threads, writes versions.yml, and makes the staged files an INPUT: samplesheet.csv.
def begin(task, layout, files) {
    // A cloud executor runs containers with no engine of Nextflow's.
    def contained = workflow.containerEngine || task.executor in ['awsbatch', 'google-batch']
    def command = "python -m leanplex.pipeline begin ${words([task.process, contained ? task.container : ''])} ${words(files instanceof Path ? [files] : files)}"
    return "export OMP_NUM_THREADS=${task.cpus}; printf %s ${quote(layout)} | ${command}"
}

// Images are not staged, so a task's links to them lead nowhere. Publishing makes the real ones.
def dropLinks(folder) {
    return "find ${quote(folder)} -type l -delete"
}

def stubVersions(task) {
    return "printf '\"%s\":\\n    leanplex: stub\\n' ${quote(task.process)} > versions.yml"
}
