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
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 42
run_dir: null # by default <model>-<dataset>-<identity hash> under $VLBIAS_RUNS, else ./runs
reuse: null # a run, or a list of runs, whose replies are taken over where the request is the same
published: null # a table of published figures to be judged against: docs/published.md

shard:
  index: null # null is every shard
  count: null # null is the count that the run remembers
  initial_count: null # the count of a new run, where `count` is null: slurm/run.sh sets it from the array

verdict:
  tolerance: 0.03 # how near a published figure counts as a match
  count_tolerance: 0.02 # data whose size is off by more than this share is other data

report:
  individuals: false # show thumbnails and single replies even where the images are of real people

wandb:
  mode: null # online, offline or disabled; null chooses
  project: vlbias
  entity: null
  replies_about_real_people: false

hydra: # a run's folder comes from its identity, so Hydra must write none of its own
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
