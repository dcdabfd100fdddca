name: leanplex_signatures
description: Learn disease signatures from one label a sample, or with a model apply them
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
    description: For --model, or []
- regions:
    type: directory
    description: For --regions, or []
- options:
    type: list
    description: Further words of the command line
output:
- results:
    type: directory
    description: What `leanplex signatures` writes
- versions:
    type: file
    description: versions.yml
