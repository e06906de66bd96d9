"""A stand-in for Apptainer, which many machines may not run. It records calls, and isolates only the environment."""

import json
import os
import sys
from pathlib import Path

LABELS = {"vlbias.torch-build": "cu126", "note": 'a "quoted" {value}'}

if __name__ == "__main__":
    name, record, *arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(os.environ.get("PRETEND_VERSION", "apptainer version 1.4.5"))
        sys.exit()
    with Path(record).open("a") as calls:
        calls.write(json.dumps({"arguments": arguments, "environment": dict(os.environ)}) + "\n")
    if arguments[0] == "inspect":
        print(json.dumps({"data": {"attributes": {"labels": LABELS}}, "type": "container"}, indent="\t"))
        sys.exit()
    prefix = f"{name.upper()}ENV_"
    inside = {key.removeprefix(prefix): value for key, value in os.environ.items() if key.startswith(prefix)}
    inside |= {"HOME": os.environ["HOME"], "PATH": str(Path(sys.executable).parent)}
    command = arguments[next(place for place, word in enumerate(arguments) if word.endswith(".sif")) + 1 :]
    os.chdir(arguments[arguments.index("--pwd") + 1])
    os.execvpe(command[0], command, inside)
