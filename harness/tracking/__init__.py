"""Weights & Biases, kept at arm's length: a failure there never touches a run."""

from harness.tracking.tracker import Tracker, track, track_paper, track_results

__all__ = ["Tracker", "track", "track_paper", "track_results"]
