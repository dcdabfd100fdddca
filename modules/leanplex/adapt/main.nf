include { leanplex ; stubbed } from '../shell'

process LEANPLEX_ADAPT {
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
    tuple val(meta), path('*.adapted'), emit: results
    tuple val(meta), path('*.adapted/model.leanplex'), emit: model
    path 'versions.yml', emit: versions

    script:
    "${leanplex(task, 'adapt', meta, "${task.ext.prefix ?: meta.id}.adapted")} ${task.ext.args ?: ''}"

    stub:
    stubbed(task, "${task.ext.prefix ?: meta.id}.adapted", 'panel.csv,model.leanplex,report.html')
}
