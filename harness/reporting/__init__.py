"""From metrics to what a person reads."""
