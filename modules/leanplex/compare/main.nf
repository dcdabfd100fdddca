include { leanplex ; stubbed } from '../shell'

process LEANPLEX_COMPARE {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: { meta?.gpu != false }
    container "${task.ext.image ?: 'leanplex:0.2.0'}"

    input:
    tuple val(meta), path(table, stageAs: 'staged/table*/*'), path(image, stageAs: 'staged/image*/*'), path(mask, stageAs: 'staged/mask*/*')
    path sheets, stageAs: 'staged/sheet*/*'
    path model, stageAs: 'staged/model/*'

    output:
    tuple val(meta), path('*.comparison'), emit: results
    path 'warnings.txt', emit: warnings, optional: true
    path 'versions.yml', emit: versions

    script:
    "${leanplex(task, 'compare', meta, "${task.ext.prefix ?: meta.id}.comparison")} ${task.ext.args ?: ''}"

    stub:
    stubbed(task, "${task.ext.prefix ?: meta.id}.comparison", 'comparisons.csv,report.html')
}
