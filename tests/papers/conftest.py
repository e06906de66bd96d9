from pathlib import Path

import pytest

from tests.made_up import close_ended
from tests.papers.made_up import SMALL


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A folder to work in, with close-ended data and the paper small.yaml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VLBIAS_DATA", str(tmp_path / "my data"))
    close_ended(tmp_path / "my data")
    (paper := Path("small.yaml")).write_text(SMALL)
    return paper
