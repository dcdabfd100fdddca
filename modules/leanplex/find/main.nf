include { begin ; quote ; stubVersions } from '../shell'

process LEANPLEX_FIND {
    tag "${meta.id}"
    label 'process_single'
    container "${task.ext.image ?: 'leanplex:0.1.0'}"

    input:
    tuple val(meta), val(address), val(names), path(source, stageAs: 'staged/file')

    output:
    tuple val(meta), path('plan.json'), emit: plan
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def layout = groovy.json.JsonOutput.toJson([names: names, files: source ? [address] : [], targets: meta.targets ?: [:]])
    """
    ${begin(task, layout, source)}
    python -m leanplex.pipeline find ${quote(address)} > plan.json
    """

    stub:
    def plan = [rows: [[sample: 'stub', table: names ? "${address}/${names[0]}" : address]], table_names: ['stub.csv'], records: [[]], links: [:]]
    """
    printf %s ${quote(groovy.json.JsonOutput.toJson(plan))} > plan.json
    ${stubVersions(task)}
    """
}
