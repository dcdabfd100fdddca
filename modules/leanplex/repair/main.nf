include { begin ; dropLinks ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_REPAIR {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: true
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    val options

    output:
    tuple val(meta), path('*.repaired'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    leanplex repair samplesheet.csv -o ./${quote(prefix)}.repaired \\
        ${fileOptions(samples: samples, markers: markers)} \\
        ${words(options)} ${args}
    ${dropLinks("./${prefix}.repaired")}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.repaired
    touch ./${quote(prefix)}.repaired/{markers.csv,report.html}
    ${stubVersions(task)}
    """
}
