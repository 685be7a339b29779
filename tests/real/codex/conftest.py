import pytest

from tests.rig.clients.codex import Codex


@pytest.fixture
def bare_codex(home, model):
    client = Codex(home, model)
    yield client
    client.close()


@pytest.fixture
def codex(bare_codex):
    bare_codex.install()
    return bare_codex
