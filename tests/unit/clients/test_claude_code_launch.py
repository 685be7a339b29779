"""A process's terms are remembered. Whatever changes them must count at once."""

import json
import os
import subprocess

import pytest

from peerpost.clients.claude_code import launch, registry
from peerpost.clients.claude_code import managed as claude_managed
from tests.rig import fixtures
from tests.rig.waiting import until

PLACES = [
    "managed/managed-settings.json",
    "managed/managed-settings.d/team.json",
    "home/.claude/remote-settings.json",
    "home/.claude/settings.json",
    "shop/.claude/settings.json",
    "shop/.claude/settings.local.json",
]


@pytest.fixture(autouse=True)
def _managed_folder(home, monkeypatch):
    monkeypatch.setattr(claude_managed, "FOLDER", str(home.folder("managed")))


def record_of(home, **options):
    return registry.read(str(home.path / ".claude"), fixtures.running(home, **options).process.pid)


def remembered(record):
    until(lambda: launch.terms(record) is launch.terms(record))
    return launch.terms(record)


def set_inbound(path, rule):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"crossSessionInbound": rule}))


@pytest.mark.parametrize("place", PLACES)
def test_a_settings_file_that_comes_changes_and_goes(home, place):
    record, path = record_of(home), home.base / place
    assert remembered(record).inbound == "accept"
    set_inbound(path, "refuse")
    assert launch.terms(record).inbound == remembered(record).inbound == "refuse"
    before = path.stat()
    set_inbound(path, "accept")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert launch.terms(record).inbound == remembered(record).inbound == "accept"
    path.unlink()
    assert launch.terms(record).inbound_place is None


def test_a_repository_that_is_made_around_the_session(home):
    set_inbound(home.project / ".claude/settings.local.json", "hold")
    record = record_of(home, cwd=home.folder("shop/api"))
    assert remembered(record).inbound == "accept"
    subprocess.run(["git", "init", "-q"], cwd=home.project, env=home.env, check=True)
    assert launch.terms(record).inbound == "hold"


def test_a_session_that_moves_to_another_folder(home):
    set_inbound(home.folder("other/.claude") / "settings.json", "hold")
    record = record_of(home)
    assert remembered(record).inbound == "accept"
    assert launch.terms(record._replace(cwd=str(home.base / "other"))).inbound == "hold"


def test_a_command_line_that_could_not_be_read_is_tried_again(home, monkeypatch):
    record = record_of(home)
    with monkeypatch.context() as patch:
        patch.setattr(launch.processes, "arguments", lambda _: None)
        assert launch.terms(record).inbound == "unknown"
    assert launch.terms(record).inbound == "accept"
