import json
import socket

import pytest

from peerpost.actions.calls import open_runtime
from peerpost.clients.protocol import Depth
from peerpost.core.errors import EnvironmentFault
from peerpost.host import pipes, processes, state_folder
from tests.integration.other_systems.conftest import SUSPENDED, ZOMBIE
from tests.portable.sessions import Session
from tests.rig import fixtures
from tests.rig.home import PEERPOST

SUN_PATH_BYTES = 104


def test_a_process_keeps_its_key_when_the_clock_is_set(mac):
    """As it is after sleep. A courier would else take its own client for another process."""
    mac.start(4242, mac.booted_at + 100.25)
    key = processes.find(4242).key
    mac.booted_at += 7
    assert processes.liveness(key) == "running"
    mac.start(4242, mac.booted_at + 200)
    assert processes.liveness(key) == "stopped"


def test_suspended_dead_and_hidden_processes_are_told_apart(mac):
    mac.start(10, mac.booted_at, SUSPENDED)
    mac.start(11, mac.booted_at, ZOMBIE)
    mac.hide(12)
    assert processes.find(10).suspended
    assert (processes.find(11), processes.find(13)) == (None, None)
    assert processes.liveness("//12/1.00") == "unknown"


def test_the_desktop_apps_sessions_are_found_in_application_support(home, mac):
    session_id = fixtures.stopped(home)
    store = home.folder("home/Library/Application Support/Claude/claude-code-sessions/a/b")
    record = {"sessionId": "local_1", "cliSessionId": session_id, "title": "From the app"}
    (store / "local_1.json").write_text(json.dumps(record))
    runtime = open_runtime()
    survey = runtime.client("claude-code").survey(Depth.RECORDS)
    runtime.close()
    assert [(each.id, each.title) for each in survey.sightings] == [(session_id, "From the app")]


@pytest.mark.parametrize("kind", ["smbfs", "afpfs", "nfs", "webdav"])
def test_a_network_home_is_refused_and_a_local_folder_beside_it_is_not(home, mac, kind):
    shared = home.folder("Volumes/My Share")
    mac.mounts.append(("//me@nas/homes", str(shared), kind, "rw"))
    (home.base / "link").symlink_to(shared)  # as /tmp and /var are links there
    with pytest.raises(EnvironmentFault, match=kind):
        state_folder.prepare(str(home.base / "link" / ".peerpost"))
    state_folder.prepare(f"{shared} 2/.peerpost")


def test_no_socket_of_ours_is_a_file_so_the_state_folder_may_be_deep(home):
    folder = home.folder("deep" + "/Application Support" * 6)
    assert len(str(folder)) > SUN_PATH_BYTES
    home.env["PEERPOST_HOME"] = str(folder)
    home.text("install", "claude-code")
    session = Session(home).start_courier([PEERPOST, "mcp", "--client", "claude-code"])
    session.call("whoami")
    home.text("send", "api", "from far below", "--wait", 45)
    assert not any(path.is_socket() for path in folder.rglob("*"))


def test_a_clients_socket_path_of_the_greatest_length_is_used_as_it_is(home):
    path = f"{home.base}/".ljust(SUN_PATH_BYTES - 1, "s")
    with socket.create_server(path, family=socket.AF_UNIX) as inbox:
        pipes.post(path, b"mail")
        with inbox.accept()[0] as caller:
            assert caller.recv(10) == b"mail"


def test_mail_waits_when_a_record_names_a_socket_path_that_is_too_long(home):
    fixtures.running(home, "api", messagingSocketPath=f"{home.base}/".ljust(200, "s"))
    sent = home.json("send", "api", "kept")
    assert home.delivery(sent["id"])["state"] == "queued"
