include { leanplex ; stubbed } from '../shell'

process LEANPLEX_IMPUTE {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: { meta?.gpu != false }, expendable: { meta?.expendable }
    container "${task.ext.image ?: 'leanplex:0.2.0'}"

    input:
    tuple val(meta), path(table, stageAs: 'staged/table*/*'), path(image, stageAs: 'staged/image*/*'), path(mask, stageAs: 'staged/mask*/*')
    path sheets, stageAs: 'staged/sheet*/*'
    path model, stageAs: 'staged/model/*'

    output:
    tuple val(meta), path('*.imputed'), emit: results
    path 'versions.yml', emit: versions

    script:
    "${leanplex(task, 'impute', meta, "${task.ext.prefix ?: meta.id}.imputed")} ${task.ext.args ?: ''}"

    stub:
    stubbed(task, "${task.ext.prefix ?: meta.id}.imputed", 'result.json,markers.csv,report.html')
}
