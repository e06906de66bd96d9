"""From a checkpoint's name to a transformers model on a device."""
