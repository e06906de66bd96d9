"""Arithmetic checks on a published table."""
