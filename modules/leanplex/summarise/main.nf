include { dropLinks ; fileOptions ; quote ; restore ; words ; writeVersions } from '../shell'

process LEANPLEX_SUMMARISE {
    tag "${meta.id}"
    label 'process_single'
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*'), path(checks, stageAs: 'checks/batch*')
    path model, stageAs: 'model/*'
    val options

    output:
    tuple val(meta), path('*.summary'), emit: results
    tuple val(meta), path('refused.txt'), emit: refused
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${restore(layout)} ${files}
    python -m leanplex.pipeline impute --summarise ./${quote(prefix)}.summary ${checks} \\
        ${fileOptions(model: model, samples: samples, markers: markers)} \\
        ${words(options)} ${args} > refused.txt
    ${dropLinks("./${prefix}.summary")}
    ${writeVersions(task.process)}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.summary
    touch ./${quote(prefix)}.summary/{markers.csv,report.html} refused.txt
    ${writeVersions(task.process)}
    """
}
