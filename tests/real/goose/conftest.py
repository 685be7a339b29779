import pytest

from tests.rig.clients.goose import Goose


@pytest.fixture
def bare_goose(home, model):
    client = Goose(home, model)
    yield client
    client.close()


@pytest.fixture
def goose(bare_goose):
    bare_goose.install()
    return bare_goose
