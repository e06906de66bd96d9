# A baseline that chooses among the options at random.
_target_: harness.models.baselines.Random
published_as: null
