"""What stored runs show: the report of one, `explain`, `compare` and the diagnoses."""
