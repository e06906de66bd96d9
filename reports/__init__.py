"""Published figures, and reports measured with this project."""
