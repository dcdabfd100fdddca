include { begin ; fileOptions ; stubVersions } from '../shell'

process LEANPLEX_SIMULATE {
    tag "${meta.id}"
    label 'process_single'
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), path(model, stageAs: 'model/*')

    output:
    tuple val(meta), path('simulated'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    """
    ${begin(task, '{}', [])}
    python -m leanplex.pipeline simulate simulated ${fileOptions(model: model)}
    """

    stub:
    """
    mkdir simulated
    touch simulated/1.csv
    ${stubVersions(task)}
    """
}
