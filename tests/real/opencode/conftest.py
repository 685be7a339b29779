"""A window costs four processor seconds, so each test here tells a long story in one."""

import re

import pytest

from tests.rig import rpc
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


@pytest.fixture
def careful(home):
    """A sender that must ask for permission. It gives the message's id."""
    host = rpc.host(home, "careful")
    return lambda to, text: re.search(r"\bm\w{9}\b", host.call("send", to=to, text=text))[0]
