"""BaseModel subclasses. Nothing is imported here, so that the baselines run without torch."""
