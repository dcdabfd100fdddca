// Checks parameters against nextflow_schema.json, without the plugin that needs a download.

def groups() {
    return new groovy.json.JsonSlurper().parseText(projectDir.resolve('nextflow_schema.json').text)['$defs']
}

def rules() {
    return groups().values().collectEntries { group -> group['properties'] }
}

def usage() {
    def sections = groups().values().collect { group ->
        def lines = group['properties'].collect { name, rule ->
            def choices = rule['enum'] ? " [${rule['enum'].join('|')}]" : ''
            "  --${name.padRight(17)}${rule.description}${choices}" + (rule.steps ? " (${rule.steps.join(', ')})" : '')
        }
        ([group.title] + lines).join('\n')
    }
    return (['nextflow run . --step STEP --input INPUT [--model FILE | --pilot INPUT]'] + sections).join('\n\n')
}

// The parameters that are set, as values of their types. Stops the run with every mistake found.
def checked(given) {
    def known = rules()
    def values = [:]
    def mistakes = []
    given.each { name, value ->
        if (!known.containsKey(name)) {
            def near = known.keySet().closest(name.toLowerCase())
            mistakes << "--${name} is not a parameter. " + (near ? "Did you mean --${near[0]}?" : 'See --help.')
        }
        else if (value != null) {
            values[name] = typed(value, known[name])
            def cause = fault(values[name], known[name])
            if (cause) {
                mistakes << "--${name} ${cause}."
            }
        }
    }
    values = values.findAll { _name, value -> value != false }
    mistakes = mistakes ?: clashes(values)
    if (mistakes) {
        error(mistakes.join('\n'))
    }
    return values
}

def stepsOf(values) {
    return values.step == 'impute' && (values.pilot || values.simulate) ? ['design', 'impute'] : [values.step]
}

// The values that go to one step's command.
def optionsOf(step, values) {
    return values.subMap(rules().findAll { _name, rule -> step in rule.steps }.keySet())
}

// Later versions of Nextflow give every command-line value as text.
def typed(value, rule) {
    def text = value.toString()
    if (text in ['true', 'false']) {
        return text.toBoolean()
    }
    if (rule.type in ['integer', 'number'] && text.isNumber()) {
        return text.isLong() ? text.toLong() : text.toBigDecimal()
    }
    def path = rule.format && text && value instanceof CharSequence ? file(text, glob: false).toAbsolutePath() : null
    return path == null || (rule.or_column && !(text =~ '[/.]') && !path.exists()) ? value : path
}

def fault(value, rule) {
    if (rule.type == 'boolean') {
        return value instanceof Boolean ? null : "takes true or false, not ${value}"
    }
    if (value instanceof Boolean || value == '') {
        return 'needs a value'
    }
    if (rule['enum']) {
        return value in rule['enum'] ? null : "must be one of ${rule['enum'].join(', ')}, not ${value}"
    }
    if (rule.type == 'string') {
        // Nextflow has already turned 01 into 1, which could be another folder or marker.
        if (value instanceof Number) {
            return "was read as the number ${value}. Put ./ before a path, or quote the value in a -params-file"
        }
        if (value instanceof Map || value instanceof List) {
            return 'takes one piece of text, such as A,B'
        }
        if (!(value instanceof Path)) {
            return null
        }
        if (rule.exists && !value.exists()) {
            return "${value.toUriString()} does not exist"
        }
        return rule.format == 'file-path' && value.isDirectory() ? "${value} is a folder, not a file" : null
    }
    if (!(rule.type == 'integer' ? value instanceof Long : value instanceof Number)) {
        return "takes a ${rule.type == 'integer' ? 'whole ' : ''}number, not ${value}"
    }
    if (value < rule.minimum) {
        return "must be at least ${rule.minimum}, not ${value}"
    }
    return rule.maximum != null && value > rule.maximum ? "must be at most ${rule.maximum}, not ${value}" : null
}

// Parameters that are missing, that exclude each other, or that this run would ignore.
def clashes(values) {
    if (!values.step || !(values.input || values.simulate)) {
        return ['Give --step and --input, or try -profile test. See --help.']
    }
    def steps = stepsOf(values)
    def takesModel = values.step in ['adapt', 'impute', 'compare', 'evaluate', 'phenotype'] && !('design' in steps)
    def takesPilot = steps.size() > 1 && !values.simulate
    def ignored = rules().findAll { _name, rule -> rule.steps && rule.steps.disjoint(steps) }.keySet()
    ignored += takesModel || values.step == 'signatures' ? [] : ['model']
    ignored += takesPilot ? [] : ['pilot', 'pilot_samples', 'pilot_markers']
    ignored += values.simulate ? ['input', 'samples', 'markers'] : []

    def given = { names -> values.subMap(names).keySet().collect { name -> "--${name}" } }
    def goals = given.call(['size', 'rounds', 'target', 'panel'])
    return [
        given.call(ignored) ? "This run would ignore ${given.call(ignored).join(' and ')}. See --help." : null,
        takesModel && !values.model ? "--step ${values.step} needs --model${values.step == 'impute' ? ' or --pilot' : ''}." : null,
        values.step == 'signatures' && !values.model && !(values.label && values.normal) ? '--step signatures needs --model, or --label and --normal.' : null,
        values.step == 'order' && !(values.reference || values.partition) ? '--step order needs --reference or --partition.' : null,
        values.step == 'compare' && !values.by ? '--step compare needs --by.' : null,
        values.simulate && !('design' in steps) ? '-profile test runs only --step design or impute.' : null,
        goals.size() > 1 ? "${goals.join(' and ')} exclude each other. Give one." : null,
    ].findAll()
}
