include { leanplex ; stubbed } from '../shell'

process LEANPLEX_REPAIR {
    tag "${meta.id}"
    label 'process_low'
    container "${task.ext.image ?: 'leanplex:0.2.0'}"

    input:
    tuple val(meta), path(table, stageAs: 'staged/table*/*'), path(image, stageAs: 'staged/image*/*'), path(mask, stageAs: 'staged/mask*/*')
    path sheets, stageAs: 'staged/sheet*/*'

    output:
    tuple val(meta), path('*.repaired'), emit: results
    path 'versions.yml', emit: versions

    script:
    "${leanplex(task, 'repair', meta, "${task.ext.prefix ?: meta.id}.repaired")} ${task.ext.args ?: ''}"

    stub:
    stubbed(task, "${task.ext.prefix ?: meta.id}.repaired", 'markers.csv,report.html')
}
