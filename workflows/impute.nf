include { LEANPLEX_ADAPT                                                                                  } from '../modules/leanplex/adapt/main'
include { LEANPLEX_IMPUTE ; LEANPLEX_IMPUTE as LEANPLEX_SURVEY ; LEANPLEX_IMPUTE as LEANPLEX_IMPUTE_ALONE } from '../modules/leanplex/impute/main'
include { LEANPLEX_TASK as LEANPLEX_PLAN ; LEANPLEX_TASK as LEANPLEX_SUMMARISE                            } from '../modules/leanplex/task/main'
include { answers ; ask ; at ; batches ; existing ; own ; planning ; stageable ; staged ; taskOf          } from './utils/inputs'

def withSizes(project) {
    def sizes = existing(project.rows.table).collectEntries { address -> [address, at(address).size()] }
    return project + [bytes: project.rows.collect { row -> sizes[row.table] ?: 0 }]
}

// The job with further files to stage, and with further fields.
def adding(job, addresses, fields) {
    return job + fields + [files: (job.files ?: [:]) + [sheet: (job.files?.sheet ?: []) + addresses]]
}

// conf/base.config lets the run go on without an expendable task that is killed for good.
def expendable(meta, job) {
    return [taskOf(meta, job)[0] + [expendable: true, tables: job.table_names], job]
}

def modelsOf(tasks) {
    return tasks.map { _meta, job -> stageable(at(job.model)) }
}

// It is here because 25.04's strict parser lets only one file include a module.
workflow ADAPT {
    take:
    projects // [meta, project] from OPEN
    model    // a value channel with model.leanplex
    options  // those of `leanplex adapt`

    main:
    inputs = batches(LEANPLEX_PLAN(planning('adapt', projects, model, options)))
    LEANPLEX_ADAPT(inputs.files, inputs.sheets, model)
    results = own(LEANPLEX_ADAPT.out.results)
    versions = LEANPLEX_ADAPT.out.versions

    emit:
    results
    versions
}

workflow IMPUTE {
    take:
    projects  // [meta, project] from OPEN
    model     // a value channel with model.leanplex
    options   // those of `leanplex impute`, such as [all_markers: true]
    megabytes // of tables in one task

    main:
    sized = projects.map { meta, project -> [meta, withSizes(project) + [batch_mb: megabytes]] }
    manifests = answers(LEANPLEX_PLAN(planning('impute', sized, model, options)))

    // A slide with controls gets a model of its own.
    controls = staged(manifests.flatMap { meta, manifest -> manifest.controls.collect { job -> taskOf(meta, job) } })
    LEANPLEX_ADAPT(controls.files, controls.sheets, model)
    adapted = LEANPLEX_ADAPT.out.model.map { meta, path -> [meta.project, [meta.slide, path.toUriString()]] }.groupTuple()
    ready = manifests.join(adapted, remainder: true).combine(model).map { meta, manifest, pairs, pilots ->
        [meta, manifest, [adapted: new TreeMap((pairs ?: []).collectEntries()), model: pilots.toUriString()]]
    }

    // Every table follows one table's column order and marker sheet. The survey chooses which.
    few = staged(ready.map { meta, manifest, models -> taskOf(meta, adding(manifest.survey, models.adapted.values(), models)) })
    LEANPLEX_SURVEY(few.files, few.sheets, model)
    surveyed = ready.join(own(LEANPLEX_SURVEY.out.results)).map { meta, manifest, models, folder -> [meta, manifest, models, folder.resolve('result.json').text] }

    together = surveyed.flatMap { meta, manifest, models, survey ->
        manifest.batches.collect { job -> expendable(meta, job + [survey: survey, model: models.adapted[job.slide ?: ''] ?: models.model]) }
    }
    inputs = staged(together)
    LEANPLEX_IMPUTE(inputs.files, inputs.sheets, modelsOf(together))
    // Each sample of a batch that was killed gets a task of its own.
    alone = together.join(LEANPLEX_IMPUTE.out.results, remainder: true).flatMap { meta, batch, folder ->
        folder != null ? [] : batch.alone.collect { job -> expendable(meta.project, job + batch.subMap('survey', 'model')) }
    }
    singles = staged(alone)
    LEANPLEX_IMPUTE_ALONE(singles.files, singles.sheets, modelsOf(alone))
    done = own(LEANPLEX_IMPUTE.out.results.mix(LEANPLEX_IMPUTE_ALONE.out.results)).groupTuple()

    summaries = surveyed.join(done, remainder: true).map { meta, manifest, models, survey, folders ->
        def results = (folders ?: []).collect { folder -> folder.resolve('result.json').toUriString() }.sort()
        def joined = (folders ?: []).collect { folder -> "${folder.toUriString()}/${manifest.joined}".toString() }.sort()
        ask(meta, adding(manifest.summary, results + joined + models.adapted.values() + models.model, models + [survey: survey, results: results]))
    }
    LEANPLEX_SUMMARISE(summaries)
    results = done.join(LEANPLEX_SUMMARISE.out).map { meta, folders, answer -> [meta, folders + [answer.resolve('project')]] }
    models = LEANPLEX_ADAPT.out.results.map { meta, folder -> [meta.project, meta.folder, folder] }
    failures = answers(LEANPLEX_SUMMARISE.out).map { meta, answer -> [meta, answer.failures] }
    versions = LEANPLEX_ADAPT.out.versions.mix(LEANPLEX_SURVEY.out.versions, LEANPLEX_IMPUTE.out.versions)

    emit:
    results  // they merge into the project
    models   // what `adapt` wrote for each slide
    failures // the cause for each sample with no table
    versions
}
