# Leanplex as a downstream module of MCMICRO. See docs/mcmicro.md.
workflow:
  stop-at: downstream
  downstream: leanplex
options:
  leanplex: --model /model.leanplex
modules:
  downstream:
    - name: leanplex
      container: leanplex
      version: "0.2.0"
      cmd: leanplex downstream
      input: --table
