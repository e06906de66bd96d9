from functools import cache

import pytest
from httpx2._transports import default

from tests.models.openai.asking import KEY
from tests.models.openai.stub_server import Stub

certificates = cache(default.create_ssl_context)


@pytest.fixture(autouse=True)
def shared_certificates(monkeypatch):
    """Each client would read all the authorities' certificates again."""
    monkeypatch.setattr(default, "create_ssl_context", certificates)


@pytest.fixture
def stub(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Stub() as server:
        yield server
