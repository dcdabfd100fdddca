include { begin ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_EVALUATE {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: { meta?.gpu != false }
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    path model, stageAs: 'model/*'
    tuple path(cell_types, stageAs: 'cell_types/*'), path(gates, stageAs: 'gates/*')
    val options

    output:
    tuple val(meta), path('*.evaluation'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    leanplex evaluate samplesheet.csv -o ./${quote(prefix)}.evaluation \\
        ${fileOptions(model: model, samples: samples, markers: markers)} \\
        ${fileOptions('cell-types': cell_types, gates: gates)} ${words(options)} ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.evaluation
    touch ./${quote(prefix)}.evaluation/{metrics.csv,report.html}
    ${stubVersions(task)}
    """
}
