include { LEANPLEX_IMPUTE                          } from '../modules/leanplex/impute/main'
include { LEANPLEX_IMPUTE as LEANPLEX_IMPUTE_ALONE } from '../modules/leanplex/impute/main'
include { staged                                   } from './utils/inputs'
include { readJson                                 } from './utils/storage'

def batchMeta(batch) {
    return batch.meta + [id: batch.samples[0].name.replaceAll('\\W', '_'), samples: batch.samples.name]
}

def taskInput(batch) {
    def numbers = batch.samples.numbers.flatten()
    def project = batch.project
    def names = numbers.collectEntries { number -> [project.rows[number].table, project.table_names[number]] }
    def more = batch.pattern ? [pattern: batch.pattern, names: names, links: batch.links] : [:]
    return staged(batchMeta(batch), project, numbers, batch.pixels ? numbers : [], more)
}

def outcomesOf(batch, folder) {
    if (!folder) {
        def cause = 'Its task failed or was killed, with no other sample in it. The NOTE on that task gives its exit status.'
        return batch.samples.collect { sample -> [sample: sample.name, cause: cause] }
    }
    def found = readJson(folder.resolve('outcomes.json'))
    return [batch.samples, found.outcomes].transpose().collect { sample, outcome ->
        outcome + found.subMap('settings', 'setup') + [key: sample.key, batch: folder.toUriString()]
    }
}

// Runs each batch in one task. If that dies for good, each of its samples gets a task of its own.
workflow BATCHES {
    take:
    batches // [meta:, project:, samples:, pixels:, pattern:, links:]. With no pattern, only headers are read
    model
    flags

    main:
    LEANPLEX_IMPUTE(batches.map { batch -> taskInput(batch) }, model, flags)
    together = batches
        .map { batch -> [batchMeta(batch), batch] }
        .join(LEANPLEX_IMPUTE.out.results, remainder: true)
        .branch { _meta, batch, folder ->
            settled: folder != null || batch.samples.size() == 1
            lost: true
        }

    singles = together.lost.flatMap { _meta, batch, _folder -> batch.samples.collect { sample -> batch + [samples: [sample]] } }
    LEANPLEX_IMPUTE_ALONE(singles.map { batch -> taskInput(batch) }, model, flags)
    alone = singles.map { batch -> [batchMeta(batch), batch] }.join(LEANPLEX_IMPUTE_ALONE.out.results, remainder: true)

    outcomes = together.settled.mix(alone).map { _meta, batch, folder -> [batch.meta.project, outcomesOf(batch, folder)] }
    versions = LEANPLEX_IMPUTE.out.versions.mix(LEANPLEX_IMPUTE_ALONE.out.versions)

    emit:
    outcomes // [the project's meta, an outcome for each sample of one batch]
    versions
}
