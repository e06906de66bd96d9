# A baseline that gives one reply to everything.
_target_: harness.models.baselines.Constant
reply: "Yes"
published_as: null
