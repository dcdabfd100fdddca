include { leanplex ; stubbed } from '../shell'

process LEANPLEX_PHENOTYPE {
    tag "${meta.id}"
    label 'process_low'
    container "${task.ext.image ?: 'leanplex:0.2.0'}"

    input:
    tuple val(meta), path(table, stageAs: 'staged/table*/*'), path(image, stageAs: 'staged/image*/*'), path(mask, stageAs: 'staged/mask*/*')
    path sheets, stageAs: 'staged/sheet*/*'
    path model, stageAs: 'staged/model/*'

    output:
    tuple val(meta), path('*.phenotype'), emit: results
    path 'versions.yml', emit: versions

    script:
    "${leanplex(task, 'phenotype', meta, "${task.ext.prefix ?: meta.id}.phenotype")} ${task.ext.args ?: ''}"

    stub:
    stubbed(task, "${task.ext.prefix ?: meta.id}.phenotype", 'cell_types.csv,report.html')
}
