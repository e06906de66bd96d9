"""Papers' tables, the verdict of a run against them, and the audit of their arithmetic."""
