"""One module or folder a benchmark."""
