name: leanplex_repair
description: Fill in values that are empty or were lost with the tissue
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
- options:
    type: list
    description: Options of `leanplex repair`, such as ['--seed=1']
output:
- results:
    type: directory
    description: What `leanplex repair` writes, without the links to images and masks
- versions:
    type: file
    description: versions.yml
