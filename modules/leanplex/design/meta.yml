name: leanplex_design
description: Choose a panel on a fully stained pilot, and train a model for it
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
- cell_types:
    type: file
    description: The sheet for --cell-types, or []
- weights:
    type: file
    description: The sheet for --weights, or []
- gates:
    type: file
    description: The sheet for --gates, or []
- options:
    type: list
    description: Options of `leanplex design`, such as ['--size=9']
output:
- results:
    type: directory
    description: What `leanplex design` writes
- model:
    type: file
    description: model.leanplex
- versions:
    type: file
    description: versions.yml
