"""Every command exits with one of these statuses.

- 0: it is done. A shard that has finished its own part is done too.
- 1: it met a bug, and printed a traceback.
- 2: the input, the config or the set-up has a fault, or the disk is full. The message names the cause and the remedy.
- 3: the work is incomplete, so run the same command again. Ctrl-C, SIGTERM and SIGUSR1 end a command in this way.
"""
