// What a cloud run lacks, from the merged configuration alone. It opens nothing.

def cloudFaults(config, workScheme, images) {
    def executor = config.process?.executor?.toString()
    def needs = [
        'awsbatch': [
            'a job queue: give --queue': config.process?.queue,
            'a region: give --region': config.aws?.region,
            "the AWS command on the queue's machines: give its path as --aws_cli": config.aws?.batch?.cliPath || config.fusion?.enabled,
            'a bucket to work in: give -work-dir s3://BUCKET/work': workScheme == 's3',
        ],
        'google-batch': [
            'a project: give --project': config.google?.project,
            'a region: give --region': config.google?.location,
            'a bucket to work in: give -work-dir gs://BUCKET/work': workScheme == 'gs',
        ],
    ][executor]
    if (!needs) {
        return []
    }
    needs += images.collectEntries { parameter, image ->
        ["an image in a registry: push ${image}, and give its full name as --${parameter}".toString(), image.toString().contains('/') || config.docker?.registry]
    }
    return needs.findAll { _need, met -> !met }.collect { need, _met -> "${executor} needs ${need}.".toString() }
}

def requireCloudSettings(given) {
    def config = nextflow.Global.config
    def work = nextflow.Global.session.bucketDir ?: workflow.workDir
    def images = ['container'] + (workflow.profile.tokenize(',').contains('gpu') ? ['gpu_container'] : [])
    def faults = cloudFaults(config, work.scheme, images.collectEntries { name -> [name, given[name]] })
    if (faults) {
        error(faults.join('\n'))
    }
}
