// pipeline_info/ is rewritten as the run goes, so that a run that fails or is killed has it too.

include { writeJson ; writeText } from './storage'

def startRecord(given) {
    def record = [
        status: 'unfinished',
        leanplex: workflow.manifest.version,
        commit: workflow.commitId,
        nextflow: nextflow.version.toString(),
        profile: workflow.profile,
        run: workflow.runName,
        session: workflow.sessionId.toString(),
        started: workflow.start.toString(),
        parameters: given.collectEntries { name, value -> [name, value instanceof Path ? value.toUriString() : value] },
        failures: [:],
    ]
    return amend(given, record, [:])
}

def amend(given, record, news) {
    record.putAll(news)
    def folder = given.outdir.resolve('pipeline_info')
    writeJson(folder.resolve("${given.step}.json"), record)
    if (news.versions) {
        writeText(folder.resolve('versions.yml'), news.versions.collect { process, used ->
            "\"${process}\":\n" + used.collect { name, version -> "    ${name}: ${version}\n" }.join()
        }.join())
    }
    return record
}

// Adds one task's versions.yml.
def amendVersions(given, record, yaml) {
    def versions = (record.versions ?: [:]) + new org.yaml.snakeyaml.Yaml().load(yaml)
    return versions == record.versions ? record : amend(given, record, [versions: versions.sort()])
}
