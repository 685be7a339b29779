"""A window costs four processor seconds, so each test here tells a long story in one."""

import pytest

from tests.rig.clients.opencode import OpenCode


@pytest.fixture
def bare(home, model):
    client = OpenCode(home, model)
    yield client
    client.close()


@pytest.fixture
def opencode(bare):
    bare.install()
    return bare
