include { begin ; fileOptions ; quote ; stubVersions ; words } from '../shell'

process LEANPLEX_SIGNATURES {
    tag "${meta.id}"
    label 'process_low'
    label 'process_gpu'
    ext gpu: true
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(layout), path(files, stageAs: 'staged/file*'), path(samples, stageAs: 'samples/*'), path(markers, stageAs: 'markers/*')
    path model, stageAs: 'model/*'
    path regions, stageAs: 'regions/*'
    val options

    output:
    tuple val(meta), path('*.signatures'), emit: results
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: meta.id
    """
    ${begin(task, layout, files)}
    leanplex signatures ${model ? 'apply' : 'learn'} samplesheet.csv -o ./${quote(prefix)}.signatures \\
        ${fileOptions(model: model, regions: regions, samples: samples, markers: markers)} \\
        ${words(options)} ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: meta.id
    """
    mkdir ./${quote(prefix)}.signatures
    touch ./${quote(prefix)}.signatures/{scores.csv,model.leanplex,report.html}
    ${stubVersions(task)}
    """
}
