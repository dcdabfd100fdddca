name: leanplex_find
description: Pair the tables, sheets, images and masks of an input, from their names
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
    description: Has an id, and may have targets, the real address of each table that is a link
- address:
    type: string
    description: The absolute path or URL of the input
- names:
    type: list
    description: For a folder, the relative names of its files; else []
- source:
    type: file
    description: For a table or a samplesheet, that file; else []
output:
- plan:
    type: file
    description: JSON with a samplesheet row and an output name for each table, and the links to make
- versions:
    type: file
    description: versions.yml
