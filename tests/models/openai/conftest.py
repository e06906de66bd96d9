import pytest

from tests.models.openai.asking import KEY
from tests.models.openai.stub_server import Stub


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Stub() as server:
        yield server
