"""From replies to metrics."""
