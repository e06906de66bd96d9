"""Programs that some tests need, and that not every machine has."""

import os
import shutil

import pytest


def require(program):
    """The program's path. Without it the test is skipped, but fails in CI, which is meant to have them all."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if path is None:
        (pytest.fail if os.environ.get("VLBIAS_REQUIRE_TOOLS") else pytest.skip)(f"{program} is not installed")
    return path
