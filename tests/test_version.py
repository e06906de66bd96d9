"""Every file that states the version states that of pyproject.toml."""

import re
import tomllib
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def test_the_citation_is_of_this_project():
    citation = yaml.safe_load((CHECKOUT / "CITATION.cff").read_text())
    assert {"cff-version", "message", "title", "authors"} <= citation.keys()  # which its format requires
    assert [citation[key] for key in ("title", "version", "license")] == [
        PROJECT[key] for key in ("name", "version", "license")
    ]


def test_the_image_is_labelled_with_the_version():
    definition = (CHECKOUT / "containers/vlbias.def").read_text()
    assert re.findall(r"org.opencontainers.image.version (\S+)", definition) == [PROJECT["version"]]


def test_the_changelog_has_the_version():
    assert f"\n## {PROJECT['version']}" in (CHECKOUT / "CHANGELOG.md").read_text()
