name: leanplex_order
description: Order a cohort's markers by how they depend on reference markers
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
- partition:
    type: file
    description: For --partition, or []
- options:
    type: list
    description: Further words of the command line
output:
- results:
    type: directory
    description: What `leanplex order` writes
- versions:
    type: file
    description: versions.yml
