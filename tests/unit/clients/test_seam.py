"""A client is one folder and one line."""

import re
from contextlib import closing
from inspect import isfunction
from pathlib import Path
from typing import Protocol

import pytest

import peerpost
from peerpost.actions.calls import open_runtime
from peerpost.clients import PACKAGES
from tests.rig.driving import drivers

_SOURCE = Path(peerpost.__file__).parent


def mentions(client, path):
    """By its first word, also inside an identifier: `claude_root`, `PI_HOME`, `CodexThread`."""
    text = re.sub("(?<=[a-z])(?=[A-Z])", " ", path.read_text())
    return client.partition("-")[0] in re.findall("[a-z]+", text.lower())


@pytest.mark.parametrize("client", PACKAGES)
def test_a_clients_name_is_only_in_its_folder_and_in_the_list(client):
    files = [p for p in _SOURCE.rglob("*") if p.is_file() and "__pycache__" not in p.parts]
    folder = _SOURCE / "clients" / PACKAGES[client]
    outside = [path for path in files if folder not in path.parents and mentions(client, path)]
    assert outside == [_SOURCE / "clients" / "__init__.py"]


def test_every_client_runs_the_scenarios():
    assert drivers().keys() == PACKAGES.keys()


@pytest.mark.parametrize("name", PACKAGES)
def test_each_part_implements_its_protocol(name, home):
    """A method that a part leaves out would be inherited from the protocol, and give None."""
    with closing(open_runtime(str(home.state))) as runtime:
        client = runtime.client(name)
        parts = [client.discovery, client.routes, client.hooks, client.proof, client.transcripts]
        for part in filter(None, [*parts, client.sources, client.native, client.app]):
            seam = next(each for each in type(part).__mro__ if Protocol in each.__bases__)
            methods = {n: m for n, m in vars(seam).items() if isfunction(m) and n[0] != "_"}
            lacking = {n for n, method in methods.items() if getattr(type(part), n) is method}
            assert methods
            assert lacking <= {"carry", "named_by", *([] if client.sources else ["survey_some"])}, (
                part
            )
