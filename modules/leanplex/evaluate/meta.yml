name: leanplex_evaluate
description: Score a model on fully stained samples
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
- model:
    type: file
    description: model.leanplex
- cell_types:
    type: file
    description: The sheet for --cell-types, or []
- gates:
    type: file
    description: The sheet for --gates, or []
- options:
    type: list
    description: Further words of the command line
output:
- results:
    type: directory
    description: What `leanplex evaluate` writes
- versions:
    type: file
    description: versions.yml
