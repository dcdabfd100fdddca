#!/usr/bin/env nextflow

include { LEANPLEX_TASK as SIMULATE_PILOT ; LEANPLEX_TASK as SIMULATE_NEW } from './modules/leanplex/task/main'
include { OPEN as OPEN_PILOT ; OPEN                                       } from './workflows/open'
include { DESIGN                                                          } from './workflows/design'
include { ADAPT ; IMPUTE                                                  } from './workflows/impute'
include { COMPARE                                                         } from './workflows/compare'
include { EVALUATE                                                        } from './workflows/evaluate'
include { REPAIR                                                          } from './workflows/repair'
include { PHENOTYPE                                                       } from './workflows/phenotype'
include { ORDER                                                           } from './workflows/order'
include { SIGNATURES                                                      } from './workflows/signatures'
include { PUBLISH ; checksum ; stateOf                                    } from './workflows/publish'
include { requireCloudSettings                                            } from './workflows/utils/cloud'
include { ask ; filesUnder ; resolved ; stageable                         } from './workflows/utils/inputs'
include { checked ; optionsOf ; stepsOf ; usage                           } from './workflows/utils/parameters'
include { amend ; startRecord                                             } from './workflows/utils/record'

// What each step's first task needs to refuse a run that would do harm in --outdir.
def guarded(projects, given) {
    def paths = given.findAll { name, value -> value instanceof Path && name != 'outdir' }.values()
    def outs = stepsOf(given).collect { step -> stateOf(step, given.outdir.resolve(step), workflow.resume ? [:] : filesUnder(given.outdir.resolve(step)), false) }
    return projects.map { meta, project -> [meta, project + [outs: outs, overwrite: given.overwrite == true, given: paths.collect { path -> resolved(path).toUriString() }]] }
}

def simulation(id, model) {
    log.info("The ${id} of this run is simulated.")
    return model.map { path -> ask([id: id], [task: 'simulate', files: [sheet: path instanceof Path ? [path.toUriString()] : []]]) }
}

def asInput(answers) {
    return answers.map { meta, answer -> [meta, answer.resolve('project'), null, null] }
}

workflow {
    if (params.help.toString() == 'true') {
        println(usage())
    }
    else {
        requireCloudSettings(params)
        LEANPLEX(checked(params))
    }
}

workflow LEANPLEX {
    take:
    given // the parameters that are set

    main:
    def record = startRecord(given)
    def options = optionsOf(given.step, given)
    input = channel.of([[id: 'input'], given.input, given.samples, given.markers])
    model = channel.value(given.model ? stageable(given.model) : [])
    results = channel.empty()
    versions = channel.empty()
    failures = channel.value([:])

    if ('design' in stepsOf(given)) {
        pilot = given.pilot ? channel.of([[id: 'pilot'], given.pilot, given.pilot_samples, given.pilot_markers]) : input
        pilots = guarded(OPEN_PILOT(given.simulate ? asInput(SIMULATE_PILOT(simulation('pilot', model))) : pilot), given)
        DESIGN(pilots, optionsOf('design', given))
        model = DESIGN.out.model.map { _meta, path -> path }.first()
        results = DESIGN.out.results.join(pilots).map { _meta, folder, project -> ['design', given.outdir.resolve('design'), [folder], project] }
        versions = DESIGN.out.versions
    }
    if (given.step != 'design') {
        projects = guarded(OPEN(given.simulate ? asInput(SIMULATE_NEW(simulation('input', model))) : input), given)
        step = given.step == 'impute' ? IMPUTE(projects, model, options, given.batch_mb)
            : given.step == 'adapt' ? ADAPT(projects, model, options)
            : given.step == 'compare' ? COMPARE(projects, model, options)
            : given.step == 'evaluate' ? EVALUATE(projects, model, options)
            : given.step == 'repair' ? REPAIR(projects, options)
            : given.step == 'phenotype' ? PHENOTYPE(projects, model, options)
            : given.step == 'order' ? ORDER(projects, options)
            : SIGNATURES(projects, model, options)
        results = results.mix(step.results.join(projects).map { _meta, folders, project -> [given.step, given.outdir.resolve(given.step), folders instanceof List ? folders : [folders], project] })
        versions = versions.mix(step.versions)
    }
    if (given.step == 'impute') {
        results = results.mix(step.models.combine(projects, by: 0).map { _meta, slide, folder, project -> ['adapt', given.outdir.resolve("adapt/${slide}"), [folder], project] })
        failures = step.failures.map { _meta, causes -> causes }
    }
    if (given.step == 'signatures' && !given.model) {
        model = step.results.map { _meta, folder -> folder.resolve('model.leanplex') }
    }

    // One operator writes the record, so its writes cannot cross. The run fails last of all.
    versions
        .map { path -> [yaml: path.text] }
        .unique()
        .mix(model.filter { path -> path instanceof Path }.map { path -> [model_sha256: checksum(path)] })
        .mix(PUBLISH(results).combine(failures).map { _done, causes -> [status: causes ? 'some samples failed' : 'complete', failures: causes] })
        .map { news -> amend(given, record, news) }
        .toList()
        .subscribe { _records ->
            if (record.failures) {
                def causes = record.failures.collect { sample, cause -> "  ${sample}: ${cause}" }
                error("These samples failed. Any others are in ${given.outdir.toUriString()}/impute. Mend them, then run again with -resume.\n${causes.join('\n')}")
            }
        }
}
