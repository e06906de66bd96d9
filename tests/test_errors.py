import shlex
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from harness.errors import missing_extra

EXTRAS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev"}))
def test_the_remedy_for_a_missing_extra_installs_just_its_packages(extra):
    packages = shlex.split(str(missing_extra("It", extra)).partition("pip install")[2])
    assert set(map(Requirement, packages)) == set(map(Requirement, EXTRAS[extra]))
