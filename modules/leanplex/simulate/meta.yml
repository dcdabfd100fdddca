name: leanplex_simulate
description: Simulate a small TMA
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
- model:
    type: file
    description: '[] for pilot cores, or a model for new cores stained with its panel'
output:
- results:
    type: directory
    description: An MCMICRO project
- versions:
    type: file
    description: versions.yml
