name: leanplex_compare
description: Compare groups of fully stained and reduced samples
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
    description: Has an id, which names the sample if there is one table
- table:
    type: file
    description: A cell table, or a list of them
- image:
    type: file
    description: Each table's image in the same order, or []
- mask:
    type: file
    description: Each table's cell mask in the same order, or []
- sheets:
    type: file
    description: A markers.csv, a samples.csv and the files that ext.args names, or []
- model:
    type: file
    description: model.leanplex
output:
- results:
    type: directory
    description: What `leanplex compare` writes
- warnings:
    type: file
    description: What was not compared or is in doubt, if anything
- versions:
    type: file
    description: versions.yml
