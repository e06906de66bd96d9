"""Other programs' logs: read, joined to their items, and written."""
