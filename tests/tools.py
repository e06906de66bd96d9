"""Programs that some tests need, and that not every machine has."""

import os
import shutil

import pytest


def require(program):
    """The program's path. Without it the test is skipped."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return path or pytest.skip(f"{program} is not installed")
