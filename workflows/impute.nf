include { LEANPLEX_SUMMARISE                          } from '../modules/leanplex/summarise/main'
include { BATCHES as SURVEY ; BATCHES as FILL         } from './batches'
include { addressesOf ; flags ; readsPixels ; usesGpu } from './utils/inputs'
include { keyOf ; remember ; remembered               } from './utils/ledger'
include { at ; stamp                                  } from './utils/storage'

// A project's samples, each with its rows and the state of its files.
def samplesOf(project, pixels) {
    def stamps = [:].withDefault { address -> stamp(at(address)) }
    def sheets = [project.samples, project.markers].collect { path -> path == null ? null : [path.toUriString(), stamp(path)] }
    return project.rows.indices.groupBy { number -> project.rows[number].sample }.collect { name, numbers ->
        def files = addressesOf(project, numbers, pixels ? numbers : []).collectEntries { address -> [address, stamps[address]] }
        def absent = files.find { _address, state -> state == null }?.key
        def rows = project.rows[numbers]
        [
            name: name,
            numbers: numbers,
            bytes: rows.sum { row -> files[row.table]?.bytes ?: 0 },
            cause: absent ? "${absent} does not exist, or cannot be read. Check the path.".toString() : null,
            key: keyOf([rows, project.table_names[numbers], project.links.findAll { _name, image -> image in rows.image }, files, sheets]),
        ]
    }
}

// The first few samples, and a few from all over, in case a whole stretch is bad.
def surveyed(samples) {
    return (samples.take(4) + samples.collate(samples.size().intdiv(4) + 1).collect { stretch -> stretch.last() }).unique(false)
}

// The first that imputes the same markers as most do, so that an odd first table fails alone.
def leading(outcomes) {
    return outcomes.findAll { outcome -> outcome.pattern }.groupBy { outcome -> outcome.pattern.added.toSet() }.values().max { alike -> alike.size() }?.first()
}

// At most 25 to a batch, which bounds the work that one dead task loses.
def packed(samples, megabytes) {
    def batches = []
    samples.each { sample ->
        if (!batches || batches.last().size() == 25 || batches.last().bytes.sum() + sample.bytes >= megabytes * 1e6) {
            batches << []
        }
        batches.last() << sample
    }
    return batches
}

def inOrderOf(samples, outcomes) {
    def bySample = outcomes.collectEntries { outcome -> [outcome.sample, outcome] }
    return samples.collect { sample -> bySample[sample.name] }.findAll()
}

// Once the survey is in: the outcomes that are known already, and the batches still to run.
def planned(job, survey, megabytes) {
    def lead = leading(inOrderOf(job.samples, survey))
    def known = job.samples.findAll { sample -> sample.cause }.collect { sample -> [sample: sample.name, cause: sample.cause] }
    def sound = job.samples.findAll { sample -> !sample.cause }
    if (!lead) {
        def untried = sound.collect { sample -> [sample: sample.name, cause: 'Not tried, because every sample that was tried failed.'] }
        return job + [known: known + untried + survey, batches: []]
    }
    def shared = [lead.settings, lead.setup, lead.pattern.subMap('header', 'added', 'sheet')]
    def earlier = remembered()
    def keyed = sound.collect { sample -> sample + [key: keyOf([sample.key, shared])] }
    def kept = keyed.collect { sample -> earlier[sample.key] }.findAll()
    if (kept) {
        log.info("${kept.size()} of ${job.samples.size()} samples are imputed already, and are kept.")
    }
    def batches = packed(keyed.findAll { sample -> !earlier[sample.key] }, megabytes).collect { samples ->
        // The run's name keeps a batch that held a failure from coming back out of Nextflow's cache.
        job + [meta: job.meta + [run: workflow.runName], samples: samples, pattern: lead.pattern]
    }
    return job + [known: known + kept, batches: batches, lead: lead]
}

// Tables that name their own samples can clash with another's, and one would replace the other's files.
def withoutClashes(outcomes) {
    def writers = outcomes.collectMany { outcome -> outcome.files ?: [] }.countBy { name -> name }
    return outcomes.collect { outcome ->
        def shared = outcome.files?.find { name -> writers[name] > 1 }
        shared ? [sample: outcome.sample, cause: "Another table would also write ${shared}. Rename the sample in one.".toString()] : outcome
    }
}

workflow IMPUTE {
    take:
    projects  // [meta, project] from OPEN
    model     // a value channel with model.leanplex
    options   // those of `leanplex impute`, such as [all_markers: true]
    megabytes // of tables in one task

    main:
    jobs = projects.combine(model).map { meta, project, path ->
        def networks = readsPixels(path)
        def pixels = networks || options.images == true
        def links = options.images ? project.links : [:]
        [meta, [meta: [project: meta, gpu: usesGpu(options, networks)], project: project, samples: samplesOf(project, pixels), pixels: pixels, links: links]]
    }

    // Every table follows one table's column order and marker sheet. The survey chooses which.
    SURVEY(
        jobs
            .map { _meta, job -> job + [samples: surveyed(job.samples.findAll { sample -> !sample.cause }), pixels: false] }
            .filter { batch -> batch.samples },
        model,
        channel.value(flags(options)),
    )
    plans = jobs
        .join(SURVEY.out.outcomes.groupTuple(), remainder: true)
        .map { meta, job, survey -> [meta, planned(job, survey?.flatten() ?: [], megabytes)] }

    FILL(plans.flatMap { _meta, plan -> plan.batches }, model, channel.value(flags(options)))
    gathered = FILL.out.outcomes
        .map { meta, outcomes -> [meta, remember(outcomes)] }
        .mix(plans.map { meta, plan -> [meta, plan.known] })
        .groupTuple()
        .join(plans)
        .map { meta, outcomes, plan -> [meta, withoutClashes(inOrderOf(plan.samples, outcomes.flatten())), plan.lead] }
        .branch { _meta, outcomes, _lead ->
            some: outcomes.any { outcome -> !outcome.cause }
            none: true
        }

    LEANPLEX_SUMMARISE(
        gathered.some.map { meta, outcomes, lead ->
            def told = outcomes.collect { outcome -> outcome.subMap('sample', 'cause', 'checks', 'about') }
            [meta, groovy.json.JsonOutput.toJson(lead.subMap('settings', 'pattern') + [outcomes: told])]
        },
        model,
    )
    results = gathered.some
        .join(LEANPLEX_SUMMARISE.out.results)
        .map { meta, outcomes, _lead, summary ->
            [meta, outcomes.findAll { outcome -> !outcome.cause }.collect { outcome -> at(outcome.batch).resolve(outcome.folder) } + [summary]]
        }
        .mix(gathered.none.map { meta, _outcomes, _lead -> [meta, []] })
    failures = gathered.some.mix(gathered.none).map { meta, outcomes, _lead ->
        [meta, outcomes.collectEntries { outcome -> outcome.cause ? [(outcome.sample): outcome.cause] : outcome.refused }]
    }
    versions = SURVEY.out.versions.mix(FILL.out.versions, LEANPLEX_SUMMARISE.out.versions).unique { path -> path.text }

    emit:
    results  // [meta, folders that merge into the project]
    failures // [meta, the cause for each sample that failed or was refused]
    versions
}
