include { begin ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_DESIGN {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: { meta?.gpu != false }
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    tuple path(cell_types, stageAs: 'cell_types/*'), path(weights, stageAs: 'weights/*'), path(gates, stageAs: 'gates/*')
    val options

    output:
    tuple val(meta), path('*.design'), emit: results
    tuple val(meta), path('*.design/model.leanplex'), emit: model
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    leanplex design samplesheet.csv -o ./${quote(prefix)}.design \\
        ${fileOptions(samples: samples, markers: markers)} \\
        ${fileOptions('cell-types': cell_types, weights: weights, gates: gates)} \\
        ${words(options)} ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.design
    touch ./${quote(prefix)}.design/{panel.csv,curve.csv,model.leanplex,report.html}
    ${stubVersions(task)}
    """
}
