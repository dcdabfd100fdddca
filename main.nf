#!/usr/bin/env nextflow

include { LEANPLEX_SIMULATE as SIMULATE_PILOT             } from './modules/leanplex/simulate/main'
include { LEANPLEX_SIMULATE as SIMULATE_NEW               } from './modules/leanplex/simulate/main'
include { OPEN as OPEN_PILOT ; OPEN                       } from './workflows/open'
include { DESIGN                                          } from './workflows/design'
include { IMPUTE                                          } from './workflows/impute'
include { EVALUATE                                        } from './workflows/evaluate'
include { REPAIR                                          } from './workflows/repair'
include { PHENOTYPE                                       } from './workflows/phenotype'
include { ORDER                                           } from './workflows/order'
include { SIGNATURES                                      } from './workflows/signatures'
include { requireCloudSettings                            } from './workflows/utils/cloud'
include { stageable                                       } from './workflows/utils/inputs'
include { checked ; optionsOf ; stepsOf ; usage           } from './workflows/utils/parameters'
include { earlier ; guarded ; publish ; refuseOverwriting } from './workflows/utils/publish'
include { amend ; amendVersions ; startRecord             } from './workflows/utils/record'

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
    def outs = stepsOf(given).collectEntries { step -> [step, given.outdir.resolve(step)] }
    def paths = given.findAll { name, value -> value instanceof Path && name != 'outdir' }.values()
    outs.values().each { out ->
        refuseOverwriting(out, paths)
        earlier(out)
    }
    if (given.simulate) {
        log.info('All data in this run is simulated.')
    }

    def record = startRecord(given)

    input = channel.of([[id: 'input'], given.input, given.samples, given.markers])
    model = channel.value(stageable(given.model))
    versions = channel.empty()

    if (outs.design) {
        pilot = given.pilot ? channel.of([[id: 'pilot'], given.pilot, given.pilot_samples, given.pilot_markers]) : input
        if (given.simulate) {
            pilot = SIMULATE_PILOT([[id: 'pilot'], []]).results.map { meta, folder -> [meta, folder, null, null] }
        }
        DESIGN(guarded(OPEN_PILOT(pilot).projects, outs.values()), optionsOf('design', given))
        versions = OPEN_PILOT.out.versions.mix(DESIGN.out.versions)
        // The model moves on only once it is published, so that a later failure cannot lose it.
        model = DESIGN.out.results
            .map { _meta, folder ->
                publish(outs.design, [folder], null)
                folder.resolve('model.leanplex')
            }
            .first()
    }

    if (given.step == 'design') {
        failures = model.map { _path -> [:] }
    }
    else {
        if (given.simulate) {
            input = SIMULATE_NEW(model.map { path -> [[id: 'input'], path] }).results.map { meta, folder -> [meta, folder, null, null] }
        }
        projects = guarded(OPEN(input).projects, outs.values())
        def options = optionsOf(given.step, given)
        if (given.step == 'impute') {
            step = IMPUTE(projects, model, options, given.batch_mb)
        }
        else if (given.step == 'evaluate') {
            step = EVALUATE(projects, model, options)
        }
        else if (given.step == 'repair') {
            step = REPAIR(projects, options)
        }
        else if (given.step == 'phenotype') {
            step = PHENOTYPE(projects, model, options)
        }
        else if (given.step == 'order') {
            step = ORDER(projects, options)
        }
        else {
            step = SIGNATURES(projects, model, options)
        }
        versions = versions.mix(OPEN.out.versions, step.versions)
        published = step.results.join(projects).map { meta, folders, project ->
            publish(outs[given.step], folders instanceof List ? folders : [folders], given.step in ['impute', 'repair'] ? project : null)
            [meta]
        }
        if (given.step == 'signatures' && !given.model) {
            model = step.results.map { _meta, folder -> folder.resolve('model.leanplex') }
        }
        failures = given.step == 'impute' ? published.join(step.failures).map { _meta, causes -> causes } : published.map { _meta -> [:] }
    }

    // One operator writes the record, so its writes cannot cross. The run fails last of all.
    versions
        .map { path -> [yaml: path.text] }
        .mix(model.filter { path -> path instanceof Path }.map { path -> [model_sha256: path.bytes.sha256()] })
        .mix(failures.map { causes -> [status: causes ? 'some samples failed' : 'complete', failures: causes] })
        .map { news -> news.yaml ? amendVersions(given, record, news.yaml) : amend(given, record, news) }
        .toList()
        .subscribe { _records ->
            if (record.failures) {
                def causes = record.failures.collect { sample, cause -> "  ${sample}: ${cause}" }
                error("These samples failed. Any others are in ${outs.impute.toUriString()}, which is left as it was if there are none. Mend them, then run again with -resume.\n${causes.join('\n')}")
            }
        }
}
