// pipeline_info/ is rewritten as the run goes, so that a run that fails or is killed has it too.

def startRecord(given) {
    def run = [status: 'unfinished', leanplex: workflow.manifest.version, commit: workflow.commitId, nextflow: nextflow.version.toString()]
    run += [profile: workflow.profile, run: workflow.runName, session: workflow.sessionId.toString(), started: workflow.start.toString()]
    def parameters = given.collectEntries { name, value -> [name, value instanceof Path ? value.toUriString() : value] }
    return amend(given, run, [parameters: parameters, failures: [:], versions: [:]])
}

// `news.yaml` is a task's versions.yml.
def amend(given, record, news) {
    def yaml = new org.yaml.snakeyaml.Yaml()
    record.putAll(news.yaml ? [versions: (record.versions + yaml.load(news.yaml)).sort()] : news)
    def folder = given.outdir.resolve('pipeline_info')
    folder.mkdirs()
    folder.resolve("${given.step}.json").write(groovy.json.JsonOutput.prettyPrint(groovy.json.JsonOutput.toJson(record)) + '\n', 'UTF-8')
    folder.resolve('versions.yml').write(yaml.dumpAsMap(record.versions), 'UTF-8')
    return record
}
