include { begin ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_ORDER {
    tag "${meta.id}"
    label 'process_low'
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    path partition, stageAs: 'partition/*'
    val options

    output:
    tuple val(meta), path('*.order'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    leanplex order "\$(cat input.txt)" -o ./${quote(prefix)}.order \\
        ${fileOptions(partition: partition, samples: samples, markers: markers)} \\
        ${words(options)} ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.order
    touch ./${quote(prefix)}.order/{order.csv,report.html}
    ${stubVersions(task)}
    """
}
