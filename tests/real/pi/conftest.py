import pytest

from tests.rig.clients.pi import Pi


@pytest.fixture
def bare_pi(home, model):
    client = Pi(home, model)
    yield client
    client.close()


@pytest.fixture
def pi(bare_pi):
    bare_pi.install()
    return bare_pi


@pytest.fixture
def window(pi):
    """An idle session named `worker`, with one turn behind it."""
    window = pi.start("--name", "worker")
    window.turn("good morning")
    return window
