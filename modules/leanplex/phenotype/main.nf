include { begin ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_PHENOTYPE {
    tag "${meta.id}"
    label 'process_low'
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    path model, stageAs: 'model/*'
    val options

    output:
    tuple val(meta), path('*.phenotype'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    leanplex phenotype apply samplesheet.csv -o ./${quote(prefix)}.phenotype \\
        ${fileOptions(model: model, samples: samples, markers: markers)} \\
        ${words(options)} ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.phenotype
    touch ./${quote(prefix)}.phenotype/{cell_types.csv,report.html}
    ${stubVersions(task)}
    """
}
