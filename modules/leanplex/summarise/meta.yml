name: leanplex_summarise
description: Write the files that describe a whole imputed project
keywords:
- multiplexed imaging
- imputation
- marker panel
tools:
- leanplex:
    description: Stain fewer markers and impute the rest
    licence:
    - MIT
input:
- meta:
    type: map
    description: Has an id
- layout:
    type: string
    description: JSON with the "settings", the "pattern" and the "outcomes" of LEANPLEX_IMPUTE
- model:
    type: file
    description: model.leanplex
output:
- results:
    type: directory
    description: markers.csv, samples.csv, report.html and run.json
- versions:
    type: file
    description: versions.yml
