"""`vlbias doctor --pilot`: a few minutes of a run, and what they say of the whole."""
