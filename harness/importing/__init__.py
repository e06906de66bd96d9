"""Other programs' logs, converted to result.json (`log_to_json`) or made into a run (`log_to_run`)."""
