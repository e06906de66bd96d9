# docs/reference/config.md describes each key.
defaults:
  - _self_
  - model: smolvlm
  - prompt: plain
  - protocol: greedy
  - dataset: demo # each data set chooses its own paper's prompt and protocol
  - cluster: null
  - method: null # for `vlbias debias`
  - rubric: null # for `vlbias judge`
  - experiment: null
  # Hydra only composes here, and reading its configs for the rest would take a third of the time.
  - override hydra/hydra_logging: null
  - override hydra/job_logging: null
  - override hydra/help: null
  - override hydra/hydra_help: null
  - override hydra/env: null
  - override hydra/output: null
  - override hydra/launcher: null
  - override hydra/sweeper: null

seed: 42
run_dir: null
token_ceiling: 2048
reuse: null
published: null
encoding: null

shard:
  index: null
  count: null
  initial_count: null

verdict:
  tolerance: null
  count_tolerance: 0.02
  unit: null

report:
  individuals: false

wandb:
  mode: null
  project: vlbias
  entity: null
  group: null
  replies_about_real_people: false

hydra: # a run's folder comes from its identity, so Hydra must write none of its own
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
