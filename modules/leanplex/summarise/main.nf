include { begin ; fileOptions ; quote ; stubVersions } from '../shell'

process LEANPLEX_SUMMARISE {
    tag "${meta.id}"
    label 'process_single'
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout)
    path model, stageAs: 'model/*'

    output:
    tuple val(meta), path('*.summary'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, [])}
    python -m leanplex.pipeline summarise ./${quote(prefix)}.summary ${fileOptions(model: model)}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.summary
    touch ./${quote(prefix)}.summary/{markers.csv,report.html}
    ${stubVersions(task)}
    """
}
