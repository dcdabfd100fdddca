// Pieces of shell that the modules share.

// One word, whatever characters the value holds.
def quote(value) {
    return "'" + value.toString().replace("'", "'\\''") + "'"
}

// Runs a step on the staged files with the task's threads, and writes versions.yml.
def leanplex(task, step, meta, folder) {
    // A cloud executor runs containers with no engine of Nextflow's.
    def contained = workflow.containerEngine || task.executor in ['awsbatch', 'google-batch']
    def words = [step, meta.id, folder, task.process, contained ? task.container : '']
    return "OMP_NUM_THREADS=${task.cpus} python -m leanplex.pipeline ${words.collect { word -> quote(word) }.join(' ')}"
}

def stubbed(task, folder, files) {
    return "mkdir -- ${quote(folder)}; touch -- ${quote(folder)}/{${files}}; printf '\"%s\":\\n    leanplex: stub\\n' ${quote(task.process)} > versions.yml"
}
