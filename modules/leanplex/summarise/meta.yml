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
    description: JSON with "rows", the rows of a samplesheet, and "files", the name that the rows use
      for each staged file
- files:
    type: file
    description: The tables and their marker sheets, in the order of the layout
- samples:
    type: file
    description: The sheet for --samples, or []
- markers:
    type: file
    description: The sheet for --markers, or []
- checks:
    type: directory
    description: The checks of every batch
- model:
    type: file
    description: model.leanplex
- options:
    type: list
    description: Options of `leanplex impute`, such as ['--all-markers']
output:
- results:
    type: directory
    description: markers.csv, samples.csv, report.html and run.json
- refused:
    type: file
    description: A line for each refused sample, with the reason
- versions:
    type: file
    description: versions.yml
