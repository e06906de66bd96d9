"""`vlbias debias` without torch: what a method may learn from, and what it does to bias and accuracy."""
