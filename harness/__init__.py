"""Reproduce published bias benchmarks for vision-language models."""
