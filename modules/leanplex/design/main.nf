include { leanplex ; stubbed } from '../shell'

process LEANPLEX_DESIGN {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: { meta?.gpu != false }
    container "${task.ext.image ?: 'leanplex:0.2.0'}"

    input:
    tuple val(meta), path(table, stageAs: 'staged/table*/*'), path(image, stageAs: 'staged/image*/*'), path(mask, stageAs: 'staged/mask*/*')
    path sheets, stageAs: 'staged/sheet*/*'

    output:
    tuple val(meta), path('*.design'), emit: results
    tuple val(meta), path('*.design/model.leanplex'), emit: model
    path 'versions.yml', emit: versions

    script:
    "${leanplex(task, 'design', meta, "${task.ext.prefix ?: meta.id}.design")} ${task.ext.args ?: ''}"

    stub:
    stubbed(task, "${task.ext.prefix ?: meta.id}.design", 'panel.csv,curve.csv,model.leanplex,report.html')
}
