"""A send that finds nothing changed skips the scan. Whatever does change must count at once."""

import os
import signal
from contextlib import closing

import psutil
import pytest

from peerpost.clients.protocol import Depth
from peerpost.core.errors import Refused
from peerpost.mail import receipts, sending
from peerpost.runtime.context import Office
from peerpost.sessions import callers, presence
from tests.rig import fixtures
from tests.rig.waiting import until


class Sender:
    """As `peerpost --as boss mcp` sends, with an office that can be looked into."""

    def __init__(self, office):
        self.office = office

    def send(self, to):
        caller = callers.of_host(self.office, "boss")
        message_id = sending.send(self.office, caller, sending.Draft(to, "hello", wake=False))
        return receipts.after_send(self.office, caller, message_id).deliveries[0]

    def settle(self, to):
        until(lambda: self.send(to) and self.office.scanned_depth == Depth.NAMES)


@pytest.fixture
def sender(home):
    with closing(Office()) as office:
        yield Sender(office)


@pytest.fixture
def api(home):
    return fixtures.running(home, "api")


@pytest.mark.parametrize("address", ["api", "+team"])
def test_a_recipient_that_was_killed_is_stopped(home, sender, api, address):
    home.text("group", "add", "team", "api")
    sender.settle("api")
    api.kill()
    assert sender.send(address).to.state == "stopped"


def test_a_recipient_that_was_suspended_is_not_called_idle_until_it_goes_on(sender, api):
    process = psutil.Process(api.process.pid)
    sender.settle("api")
    process.send_signal(signal.SIGSTOP)
    until(lambda: process.status() == psutil.STATUS_STOPPED)
    assert [sender.send("api").to.activity for _ in range(3)] == [None] * 3
    process.send_signal(signal.SIGCONT)
    until(lambda: process.status() != psutil.STATUS_STOPPED)
    assert sender.send("api").to.activity == "idle"


def test_a_name_that_changes_hands_goes_to_its_new_holder(home, sender, api):
    other = fixtures.running(home, "web")
    sender.settle("api")
    api.rename("retired")
    other.rename("api")
    assert sender.send("api").to.id == other.id


def test_a_record_rewritten_in_place_with_its_size_and_time_kept_is_read(sender, api):
    sender.settle("api")
    before = api.path.stat()
    api.path.write_text(api.path.read_text().replace('"idle"', '"busy"'))
    os.utime(api.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sender.send("api").to.activity == "busy"


@pytest.mark.parametrize("root", [".claude", ".claude-work", "set/aside"])
def test_a_newcomer_that_shows_the_same_name_makes_it_ambiguous(home, sender, api, root):
    home.folder("home/set")
    home.text("config", "roots.claude-code", f'["{home.path}/set/aside"]')
    sender.settle("api")
    fixtures.running(home, "api", root=root)
    with pytest.raises(Refused) as refusal:
        sender.send("api")
    assert refusal.value.code == "ambiguous"


def test_a_config_root_that_another_process_came_upon_is_looked_at(home, sender, api):
    home.folder("home/set")
    sender.settle("api")
    fixtures.running(home, "api", root="set/aside")
    home.run("who", env={"CLAUDE_CONFIG_DIR": str(home.path / "set/aside")})
    with pytest.raises(Refused) as refusal:
        sender.send("api")
    assert refusal.value.code == "ambiguous"


def test_a_namesake_that_was_killed_no_longer_makes_it_ambiguous(home, sender, api):
    presence.scan(sender.office)
    namesake = fixtures.running(home, "api")
    sender.settle(api.id)
    namesake.kill()
    assert sender.send("api").to.id == api.id
