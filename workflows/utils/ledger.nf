// Nextflow's cache is by task, so -resume would redo a whole batch for one mended sample. This
// ledger lists the samples that a session has imputed, under a key of all that they rest on.

include { at ; entries ; readJson ; writeJson } from './storage'

def ledger() {
    return workflow.workDir.resolve("imputed/${workflow.sessionId}")
}

def keyOf(parts) {
    return groovy.json.JsonOutput.toJson(parts).sha256()
}

def remember(outcomes) {
    def imputed = outcomes.findAll { outcome -> !outcome.cause && !outcome.refused }
    if (imputed) {
        writeJson(ledger().resolve("${java.util.UUID.randomUUID()}.json"), imputed)
    }
    return outcomes
}

// The outcomes whose files are still there, by key.
def remembered() {
    return (ledger().exists() ? entries(ledger()) : [])
        .collectMany { page ->
            try {
                def outcomes = readJson(page)
                return at(outcomes[0].batch).resolve('outcomes.json').exists() ? outcomes : []
            }
            catch (Exception _cutShortByAKill) {
                return []
            }
        }
        .collectEntries { outcome -> [outcome.key, outcome] }
}
