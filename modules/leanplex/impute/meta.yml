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
    description: JSON with "rows", the rows of a samplesheet, "files", the name that the rows use for
      each staged file, and "names", each table's output name. Tables follow "pattern", or else the first
      sound one. With no "names", each sample's pattern is reported and nothing is imputed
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
    description: outcomes.json, with each sample's checks or the cause of its failure, and a numbered
      folder for each sample with its quantification/ and qc/. A refused sample has a check and no table
- versions:
    type: file
    description: versions.yml
