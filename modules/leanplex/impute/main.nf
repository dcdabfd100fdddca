include { begin ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_IMPUTE {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: { meta?.gpu != false }, expendable: true
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    path model, stageAs: 'model/*'
    val options

    output:
    tuple val(meta), path('*.imputed'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    python -m leanplex.pipeline impute ./${quote(prefix)}.imputed \\
        ${fileOptions(model: model, samples: samples, markers: markers)} \\
        ${words(options)} ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    def outcomes = [outcomes: [[sample: 'stub', pattern: [added: []], folder: '0', refused: [:]]]]
    """
    mkdir ./${quote(prefix)}.imputed
    printf %s ${quote(groovy.json.JsonOutput.toJson(outcomes))} > ./${quote(prefix)}.imputed/outcomes.json
    ${stubVersions(task)}
    """
}
