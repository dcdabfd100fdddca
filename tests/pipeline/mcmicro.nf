// A stand-in for MCMICRO's downstream slot: one table to a task, and no other file.

process worker {
    container "${module.container}:${module.version}"
    publishDir "${params.in}/downstream/${module.name}", mode: 'copy', pattern: '*.csv'
    publishDir "${params.in}/qc/${module.name}", mode: 'copy', pattern: 'qc/*', saveAs: { name -> name - 'qc/' }

    input:
    tuple val(module), val(options), path(table)

    output:
    path '*.csv'
    path 'qc/*'

    script:
    "${module.cmd} ${module.input} ${table} ${options}"
}

workflow downstream {
    take:
    jobs

    main:
    worker(jobs)
}

workflow {
    def settings = params.get('params')
    def tables = files("${params.in}/quantification/*.csv")
    assert params.startAt == 'downstream' || params['start-at'] == 'downstream'
    assert tables && file("${params.in}/markers.csv").exists()
    assert files("${params.in}/{registration,dearray}/*.tif").any { image -> image.exists() }
    if (settings) {
        def given = new org.yaml.snakeyaml.Yaml().load(file(settings).text)
        def module = given.modules.downstream.find { offered -> offered.name == given.workflow.downstream }
        downstream(channel.fromList(tables).map { table -> [module, given.options[module.name], table] })
    }
}
