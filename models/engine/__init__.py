"""The built-in engine. `builtin.py` chooses a path, and `selfcheck.py` compares it with the plain one."""
