// The pipeline's own small tasks, such as finding a project's files. The staged job says which.
process LEANPLEX_TASK {
    tag "${meta.id}"
    label 'process_single'
    container "${task.ext.image ?: 'leanplex:0.2.0'}"

    input:
    tuple val(meta), path(sheets, stageAs: 'staged/sheet*/*')

    output:
    tuple val(meta), path('answer')

    script:
    "OMP_NUM_THREADS=${task.cpus} python -m leanplex.pipeline"

    stub:
    def answer = [rows: [], links: [:], sheets: [:], controls: [], survey: [:], batches: [[:]], summary: [:], failures: [:]]
    "mkdir answer; echo '${groovy.json.JsonOutput.toJson(answer)}' > answer/result.json"
}
