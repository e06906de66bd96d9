"""`vlbias verify`: whether a stored run can be repeated."""
