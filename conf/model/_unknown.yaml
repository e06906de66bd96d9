# The model of an imported log, where `model=` does not name it.
name: unknown
published_as: null
