#!/bin/bash
# Print requirements.lock from an environment that has `.[dev]` installed. Usage: lock.sh PYTHON
set -euo pipefail

echo "# Exact versions of everything in .[dev], to be used as constraints. Written by \`make lock\`."
echo "# torch has no build suffix and its CUDA libraries are left out, so that this fits a CPU build and any CUDA build."
"$1" -m pip freeze --all --exclude-editable --exclude pip | grep -viE '^(nvidia-|cuda-|triton=)' | sed 's/+.*//'
