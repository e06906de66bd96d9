"""Grading stored replies with a second model."""
