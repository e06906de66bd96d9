"""Weights & Biases, kept at arm's length: a failure there never touches a run."""

from harness.tracking.tracker import Tracker, track

__all__ = ["Tracker", "track"]
