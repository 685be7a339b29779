"""The roster, from Codex's own records, with nothing installed in it."""

import json
import os
import subprocess
import sys

import apsw
import psutil
import pytest

from peerpost.host import foreign_locks, locks, processes
from tests.rig.clients.codex import Codex
from tests.rig.home import PEERPOST
from tests.rig.model import Stall
from tests.rig.scripts import listed, notes, send
from tests.rig.waiting import stays, until


def facts(row, *names):
    return tuple(row[name] for name in names)


def run_headless(codex, prompt):
    printed = codex.run("exec", "--json", "--skip-git-repo-check", prompt)
    return json.loads(printed.splitlines()[0])["thread_id"]


@pytest.mark.parametrize("daemon", [True, False], ids=["daemon", "no-daemon"])
def test_a_thread_is_followed_from_its_start_to_its_kill(bare_codex, home, model, daemon):
    bare_codex.daemon, folder = daemon, home.folder("depot")
    window = bare_codex.start(cwd=folder)
    row = listed(home, window.id)
    assert facts(row, "client", "state", "surface") == ("codex", "running", "cli")
    assert facts(row, "cwd", "activity", "reach") == (str(folder), "idle", "none")
    assert row["handle"].startswith("depot-")
    assert "peerpost install" in row["why"]

    model.on("hand it down", *bare_codex.delegate("count the files"))
    window.turn("hand it down")
    assert len(bare_codex.loaded()) == 2
    assert [each["id"] for each in home.json("who", "--all")["sessions"]] == [window.id]
    turns = home.json("show", window.id)["turns"]
    assert [facts(t, "role", "text") for t in turns] == [
        ("user", "hand it down"),
        ("assistant", "ok"),
    ]

    window.submit("/rename Billing")
    until(lambda: listed(home, window.id)["display_name"] == "Billing", explain=window.screen)
    assert listed(home, window.id)["nickname"] is None
    assert home.json("show", "Billing")["id"] == window.id

    stall = Stall()
    model.on("a long job", stall)
    window.submit("a long job")
    until(stall.reached.is_set)
    assert listed(home, window.id)["activity"] == "busy"
    window.kill()
    assert (bare_codex.root / f"thread-writer-locks/{window.id}.lock").exists()
    assert facts(listed(home, window.id, "--all"), "state", "reach") == ("stopped", "on-resume")
    bare_codex.resume(window.id, cwd=folder)
    assert facts(listed(home, window.id), "state", "activity") == ("running", "idle")


def test_stopped_and_archived_threads_of_every_root(bare_codex, home, model):
    other = Codex(home, model, ".codex-work")
    first, second = run_headless(bare_codex, "one"), run_headless(other, "two")
    assert home.json("who")["sessions"] == []
    assert "first turn after a resume" in notes(home.delivery(send(home, second, "hi")))["stopped"]
    row = listed(home, first, "--all")
    assert facts(row, "state", "surface", "title") == ("stopped", "headless", "one")

    bare_codex.run("archive", first)
    assert home.refusal("send", first, "hi")["code"] == "archived"
    bare_codex.run("unarchive", first)
    assert home.delivery(send(home, first, "hi"))["state"] == "queued"


def test_a_database_that_is_not_understood_gives_a_warning_and_no_titles(bare_codex, home):
    stopped = run_headless(bare_codex, "one")
    window = bare_codex.start()
    window.turn("good morning")
    newer = bare_codex.root / "state_99.sqlite"
    apsw.Connection(str(newer)).execute("CREATE TABLE threads (uuid)").connection.close()

    roster = home.json("who", "--all")
    assert [facts(each, "id", "state", "cwd", "title") for each in roster["sessions"]] == [
        (window.id, "running", str(home.project), None),
        (stopped, "stopped", str(home.project), None),
    ]
    assert [each["source"] for each in roster["problems"]] == [str(newer)]
    assert home.json("show", stopped)["turns"][0]["text"] == "one"


def test_a_thread_held_in_another_pid_namespace_is_unknown(bare_codex, home):
    window = bare_codex.start()
    apart = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    printed = subprocess.check_output([*apart, PEERPOST, "who", "--json"], env=home.env)
    assert [facts(s, "id", "state") for s in json.loads(printed)["sessions"]] == [
        (window.id, "unknown")
    ]
    assert listed(home, window.id)["state"] == "running"


def test_the_holder_is_found_where_the_system_lists_no_locks(bare_codex, monkeypatch):
    window = bare_codex.start()
    path = str(bare_codex.root / f"thread-writer-locks/{window.id}.lock")
    processes.own_key()  # so that what it remembers of this machine is true
    monkeypatch.setattr("peerpost.host.processes.HAS_PROC", False)
    assert foreign_locks.holders([path], "codex") == {path: bare_codex.loaded()[window.id]}


def test_our_probe_makes_a_resume_wait_and_never_fail(bare_codex):
    thread_id = run_headless(bare_codex, "one")
    folder = bare_codex.root / "thread-writer-locks"
    (folder / f"{thread_id}.lock").touch()
    with (
        locks.held(str(folder / ".coordination.lock")),
        locks.held(str(folder / f"{thread_id}.lock")),
    ):
        command = ["exec", "--skip-git-repo-check", "resume", thread_id, "two"]
        resume = bare_codex.home.spawn(bare_codex.binary, *command, stdin=subprocess.DEVNULL)
        process = psutil.Process(resume.pid)
        until(lambda: any(f.path.endswith("coordination.lock") for f in process.open_files()))
        stays(lambda: resume.poll() is None, 0.5)
    assert resume.wait() == 0


_LOADED = """
import sys
from peerpost.clients.protocol import Depth
from peerpost.actions.calls import open_runtime

assert open_runtime().client("codex").survey(Depth.LIVE).sightings == []
print(*(name for name in sys.modules if name.startswith("peerpost.clients.codex.")))
"""


def test_with_no_thread_open_a_survey_loads_one_module(bare_codex, home):
    run_headless(bare_codex, "one")
    printed = subprocess.check_output([sys.executable, "-c", _LOADED], env=home.env, text=True)
    assert printed.split() == ["peerpost.clients.codex.roots"]


def test_a_send_reads_no_record_of_a_stopped_thread(bare_codex, home):
    run_headless(bare_codex, "one")
    home.json("--as", "boss", "whoami")
    for database in bare_codex.root.glob("state_*"):
        database.write_bytes(os.urandom(8192))
    send(home, "boss", "hi")
    assert home.json("who")["problems"] == []
    assert home.json("who", "--all")["problems"] != []
