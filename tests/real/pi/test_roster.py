"""Finding pi's sessions, with and without the extension, and their names."""

import json
import subprocess
import sys

from tests.rig.clients.pi import Pi
from tests.rig.model import Call
from tests.rig.scripts import listed, own_command, seen, send
from tests.rig.waiting import until


def nickname(home, session_id):
    return (listed(home, session_id, "--all")["nickname"] or "").partition(".")[0]


def test_a_session_is_found_with_nothing_installed(bare_pi, home, model):
    window = bare_pi.start("--name", "Billing API")
    model.on("who am i", bare_pi.shell("peerpost whoami --json > me.json"))
    window.turn("who am i")
    assert json.loads((home.project / "me.json").read_text())["id"] == window.id
    row = listed(home, window.id)
    assert (row["state"], row["reach"], row["cwd"]) == ("running", "none", str(home.project))
    assert (row["display_name"], nickname(home, window.id)) == ("Billing API", "billing-api")
    assert "peerpost install pi" in row["why"]
    assert home.delivery(send(home, "billing-api", "hello"))["to"]["state"] == "running"
    turns = home.json("show", window.id)["turns"]
    assert [(t["role"], t["text"]) for t in turns] == [("user", "who am i"), ("assistant", "ok")]

    window.kill()
    row = listed(home, window.id, "--all")
    assert row["state"] == "stopped"
    assert f"pi --session {window.client.transcript(window.id)}" in own_command(home, row["why"])


def test_with_nothing_installed_what_cannot_be_told_is_unknown(bare_pi, home):
    window = bare_pi.start()
    window.turn("the first")
    first = window.id
    window.restart_with("/new")
    window.turn("the second")
    roster = home.json("who")
    states = {row["id"]: row["state"] for row in roster["sessions"]}
    assert states == {first: "unknown", window.id: "unknown"}
    (problem,) = roster["problems"]
    assert str(window.terminal.pid) in problem["source"]
    assert "peerpost install pi" in problem["message"]

    window.quit()
    assert home.json("who") == {"sessions": [], "problems": []}


def test_mail_waits_for_a_session_that_ended_before_the_install(bare_pi, home, model):
    bare_pi.run("-p", "--name", "old", "hello")
    session_id = model.log[0].session_id
    bare_pi.install()
    message = send(home, "old", "from the future")
    bare_pi.resume(session_id)
    assert seen(home, message)["to"]["id"] == session_id


def test_a_rename_counts_at_once_and_a_resume_claims_nothing(pi, window, home, model):
    window.submit("/name gateway")
    window.wait_recorded("gateway")
    until(lambda: listed(home, window.id)["display_name"] == "gateway")
    assert seen(home, send(home, "gateway", "by the new name"))["to"]["id"] == window.id
    model.on("rename yourself", Call("set_name", name="proxy"))
    window.turn("rename yourself")
    window.quit()
    pi.resume(window.id).turn("good evening")
    assert nickname(home, window.id) == "proxy"


def test_a_name_that_is_held_is_refused_aloud(pi, window, home):
    rival = pi.start("--name", "worker")
    assert "The name worker belongs to" in rival.turn("hello").text
    rival.terminal.wait_for("The name worker belongs to")
    assert (nickname(home, window.id), nickname(home, rival.id)) == ("worker", "")


def test_no_fork_takes_the_name_that_pi_copies_to_it(pi, window, home):
    parent = window.id
    window.restart_with("/clone")
    named = pi.fork(parent, "--name", "offshoot")
    for each in (window, named):
        each.turn("a branch")
    assert listed(home, window.id)["display_name"] == "worker"
    assert listed(home, parent, "--all")["state"] == "stopped"
    assert [nickname(home, id_) for id_ in (parent, window.id, named.id)] == [
        "worker",
        "",
        "offshoot",
    ]


def test_a_fork_found_on_disk_does_not_take_its_parents_name(bare_pi, home, model):
    bare_pi.run("-p", "--name", "trunk", "hello")
    parent = model.log[0].session_id
    bare_pi.run("-p", "--fork", parent, "a branch")
    assert (nickname(home, parent), nickname(home, model.log[-1].session_id)) == ("trunk", "")


def test_a_chosen_id_is_no_other_sessions_address(pi, window, home):
    """`--session-id` takes any word, and the same word in each folder."""
    twins = [pi.start("--session-id", "worker", cwd=home.folder(name)) for name in ("a", "b")]
    for twin in twins:
        twin.submit("good morning")
    until(lambda: len(pi.model.answered_with("worker", "good morning")) == 2)
    rows = {row["cwd"]: row["id"] for row in home.json("who")["sessions"]}
    assert len(set(rows.values())) == 3
    assert seen(home, send(home, "worker", "by nickname"))["to"]["id"] == window.id
    seen(home, send(home, rows[str(home.base / "b")], "for the second twin"))
    twins[1].terminal.wait_for("for the second twin")
    for twin in twins:
        twin.quit()
    assert {row["id"] for row in home.json("who", "--all")["sessions"]} >= set(rows.values())
    assert len([r for r in home.json("who", "--all")["sessions"] if r["client"] == "pi"]) == 3


def test_another_root_and_another_session_folder_are_covered(home, model):
    work = Pi(home, model, root=".pi-work/agent")
    work.configure(sessionDir=str(home.folder("kept")))
    work.run("-p", "--name", "elsewhere", "hello")
    (work.root / "extensions").mkdir()
    work.install()
    message = send(home, "elsewhere", "across roots")
    work.run("-p", "-c", "again")
    seen(home, message)


_SURVEY = """
import os, sys
from peerpost.clients.protocol import Depth
from peerpost.actions.calls import open_runtime

runtime = open_runtime()
runtime.store
touched = []
sys.addaudithook(lambda event, given: event in ("open", "os.scandir", "os.listdir")
    and touched.append(str(given[0])))
assert not runtime.client("pi").survey(Depth.LIVE).sightings
print(*[name for name in sys.modules if ".pi." in name], *[p for p in touched if ".pi/" in p])
"""


def test_with_no_pi_running_a_send_loads_nothing_and_reads_none_of_its_files(pi, home):
    pi.run("-p", "hello")
    home.json("who")
    survey = home.spawn(sys.executable, "-c", _SURVEY, stdout=subprocess.PIPE, text=True)
    assert (survey.communicate()[0], survey.returncode) == ("\n", 0)
