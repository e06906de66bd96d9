"""From a config to stored replies."""
