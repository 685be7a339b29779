import pytest

from tests.rig.driving import drivers


@pytest.fixture(params=drivers().values(), ids=drivers().keys())
def client(request, home, model):
    """Each real client in turn, with peerpost installed."""
    driver = request.param(home, model)
    driver.install()
    yield driver
    driver.close()
