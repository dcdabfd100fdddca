name: leanplex_impute
description: Impute the withheld markers of a batch of samples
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
      for each staged file. Each table to impute has its output name in "names". All follow the column
      order of the first row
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
- options:
    type: list
    description: Options of `leanplex impute`, such as ['--all-markers']
output:
- results:
    type: directory
    description: quantification/ and qc/ for these samples. A refused sample has a check and no table
- checks:
    type: directory
    description: Copies of the check.json files, for LEANPLEX_SUMMARISE
- versions:
    type: file
    description: versions.yml
