import re

import pytest

from tests.rig import rpc


@pytest.fixture
def careful(home):
    """A sender that must ask for permission. It gives the message's id."""
    host = rpc.host(home, "careful")
    return lambda to, text: re.search(r"\bm\w{9}\b", host.call("send", to=to, text=text))[0]
