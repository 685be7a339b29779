"""The store is removed, replaced, restored or damaged while processes have it open."""

import json
import os
import shutil

import apsw
import pytest

from peerpost.actions import writing
from peerpost.actions.calls import Call, open_runtime
from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault
from peerpost.core.records import Draft
from peerpost.delivery import upkeep
from peerpost.mail import sending
from peerpost.runtime import faults, listening
from peerpost.runtime.listening import Timeout
from peerpost.sessions import presence
from tests.rig import fixtures, rpc
from tests.rig.scripts import listed, notes, query, runtime_after, runtime_at, send
from tests.rig.waiting import until

YEAR_S = 365 * limits.DAY_S


def bodies(home, *flags):
    return [each["body"] for each in home.json("inbox", *flags)["messages"]]


def has_courier(home):
    return query(home, "SELECT 1 FROM listeners WHERE role = 'courier'")


@pytest.fixture
def courier(home):
    server = rpc.courier(home, "api")
    server.call("send", to="terminal", text="before")
    until(lambda: has_courier(home))
    return server


@pytest.mark.parametrize("accident", ["folder removed", "file removed", "moved aside", "swapped"])
def test_a_send_goes_to_the_store_that_others_open(home, courier, accident):
    store, aside = home.state / "store.db", home.base / "aside.db"
    home.text("backup", backup := home.base / "backup.db")
    courier.call("send", to="terminal", text="between")
    if accident == "folder removed":
        shutil.rmtree(home.state)
    elif accident == "swapped":
        backup.replace(store)
    else:
        store.replace(aside) if accident == "moved aside" else store.unlink()

    assert courier.call("send", to="terminal", text="after").startswith("queued")
    assert bodies(home) == (["before", "after"] if accident == "swapped" else ["after"])
    until(lambda: has_courier(home))
    assert home.json("show", "api")["id"] == courier.session.id
    if accident == "moved aside":
        home.text("restore", aside)
        assert bodies(home) == ["before", "between"]


def test_a_store_that_goes_during_a_send_refuses_it_with_the_true_cause(home):
    runtime = open_runtime()
    caller = Call(runtime).caller
    runtime.store.connection.set_commit_hook(lambda: bool(os.unlink(runtime.store.path)))
    with pytest.raises(EnvironmentFault) as raised:
        sending.accept(runtime, presence.scan(runtime), caller, Draft("terminal", "hello"))
    assert raised.value.code == "store-replaced"


def test_backup_and_restore_work_while_a_session_runs(home, courier):
    made = home.json("backup", backup := home.base / "my backup.db")
    assert (made["messages"], backup.stat().st_mode & 0o077) == (1, 0)
    courier.call("send", to="terminal", text="between")
    saved = backup.read_bytes()

    restored = home.json("restore", backup)
    courier.call("send", to="terminal", text="after")
    assert (bodies(home), backup.read_bytes()) == (["before", "after"], saved)
    until(lambda: has_courier(home))
    home.text("restore", restored["moved_aside"])
    assert bodies(home) == ["before", "between"]


def test_a_backup_restores_on_a_new_machine(home, courier):
    home.text("backup", backup := home.base / "backup.db")
    elsewhere = ("--home", home.base / "new")
    assert home.json(*elsewhere, "restore", backup)["moved_aside"] is None
    assert [each["body"] for each in home.json(*elsewhere, "inbox")["messages"]] == ["before"]


def test_bad_files_are_named_and_change_nothing(home):
    send(home, "terminal", "kept")
    home.text("backup", cut := home.base / "cut.db")
    home.text("backup", newer := home.base / "newer.db")
    os.truncate(cut, 20_000)
    apsw.Connection(str(newer)).execute("PRAGMA user_version = 999")
    (notes_file := home.base / "notes.txt").write_text("mine")
    for path in (cut, notes_file, home.base / "missing.db", home.base):
        assert home.json("restore", path, status=2)["error"]["code"] == "bad-file"
    assert home.json("restore", newer, status=1)["error"]["code"] == "store-too-new"
    for path in (notes_file, home.state / "store.db", home.base):
        assert home.refusal("backup", path)["code"] == "bad-path"
    assert home.json("backup", home.base / "no/such.db", status=2)["error"]["code"] == "bad-file"
    assert (notes_file.read_text(), bodies(home)) == ("mine", ["kept"])


def test_an_agent_can_neither_copy_nor_replace_the_store(home):
    inside = {"CLAUDE_CODE_SESSION_ID": fixtures.running(home).id}
    for command in (["backup", "x.db"], ["restore", "x.db"], ["repair"], ["forget", "x"]):
        assert home.refusal(*command, env=inside)["code"] == "not-allowed"


@pytest.mark.slow
@pytest.mark.parametrize("way_on", ["repair", "restore"])
def test_after_a_backup_is_copied_over_the_store_there_is_a_way_on(home, courier, way_on):
    for number in range(400):
        courier.call("send", to="terminal", text=f"{number} " * 500)
    home.text("backup", backup := home.base / "backup.db")
    for number in range(300):
        courier.call("send", to="terminal", text=f"later {number} " * 300)
    shutil.copyfile(backup, home.state / "store.db")
    (store,) = [c for c in home.json("doctor", status=1)["checks"] if c["subject"] == "store"]
    assert (store["ok"], "peerpost repair" in store["remedy"]) == (False, True)
    assert home.json("uninstall", "claude-code")["clients"][0]["failure"] is None

    done = home.json(way_on, *([backup] if way_on == "restore" else []))
    assert (done["messages"] >= 401, os.path.exists(done["moved_aside"])) == (True, True)
    courier.call("send", to="terminal", text="after")
    found = bodies(home, "--limit", 1000)
    assert (found[0], found[-1], len(found) >= 402) == ("before", "after", True)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["cut", "hole", "garbage"])
def test_repair_keeps_what_can_be_read(home, damage):
    server = rpc.host(home, "ann")
    for number in range(200):
        server.call("send", to="terminal", text=f"{number} " * 100)
    server.process.stdin.close()
    server.process.wait()
    query(home, "PRAGMA wal_checkpoint(TRUNCATE)")
    assert home.json("repair")["moved_aside"] is None
    data = (path := home.state / "store.db").read_bytes()
    place = data.index(b"150 150 150 150") // 1024 * 1024
    hole = data[:place] + b"\xff" * 1024 + data[place + 1024 :]
    path.write_bytes({"cut": data[:place], "hole": hole, "garbage": b"?" * 5000}[damage])

    kept = home.json("repair")["messages"]
    assert kept >= {"cut": 140, "hole": 190, "garbage": 0}[damage]
    send(home, "terminal", "after")
    assert len(bodies(home, "--limit", 1000)) > kept * 0.75
    assert home.json("doctor")["ok"]


def ask(*given):
    with writing.ask(*given, for_model=False) as answers:
        return answers.receipt


@pytest.mark.parametrize("call", [writing.send, ask])
def test_a_fault_after_the_commit_still_gives_the_receipt(home, monkeypatch, call):
    home.text("--as", "bob", "whoami")
    runtime, locker = open_runtime(lock_wait_s=0.05), apsw.Connection(str(home.state / "store.db"))
    arm = listening.arm

    def arm_when_locked(*given, **more):
        locker.execute("BEGIN IMMEDIATE")
        return arm(*given, **more)

    monkeypatch.setattr(listening, "arm", arm_when_locked)
    receipt = call(Call(runtime), Draft("bob", "once"), Timeout(5))
    locker.execute("ROLLBACK")
    assert query(home, "SELECT id FROM messages") == [(receipt.id,)]
    assert "store-locked" in home.text("doctor", status=1)


def test_the_fault_log_is_bounded_and_quotes_no_unknown_error(home):
    home.state.mkdir()
    for number in range(3000):
        faults.record(str(home.state), f"step {number}", ValueError("the body of a message"))
    logs = list(home.state.glob("faults.log*"))
    assert sum(path.stat().st_size for path in logs) < 2 * limits.FAULT_LOG_BYTES + 1000
    assert "body" not in "".join(path.read_text() for path in logs)
    assert "step 2999: ValueError" in faults.latest(str(home.state), 1)[0]


@pytest.mark.parametrize("wrong_by_s", [YEAR_S, 40 * limits.DAY_S, -YEAR_S])
def test_a_clock_that_is_wrong_for_a_moment_loses_nothing(home, wrong_by_s):
    send(home, "terminal", "history")
    bodies(home)
    send(home, "terminal", "waiting")
    for later_s in (0, 60):
        runtime = runtime_at(wrong_by_s + later_s)
        writing.send(Call(runtime), Draft("terminal", "meanwhile"), Timeout(0))
        upkeep.expire(runtime)
    assert bodies(home) == ["waiting", "meanwhile", "meanwhile"]
    assert bodies(home, "--all")[0] == "history"


def test_a_message_from_the_future_does_not_stop_pruning(home):
    send(home, "terminal", "from the future")
    query(home, "UPDATE messages SET sent_at = sent_at + ?", YEAR_S)
    send(home, "terminal", "old")
    bodies(home)
    query(home, "UPDATE deliveries SET changed_at = changed_at + ? WHERE id = 1", YEAR_S)
    upkeep.prune_if_due(runtime_after(100 * limits.DAY_S))
    assert query(home, "SELECT body FROM messages") == [("from the future",)]


def test_a_name_is_found_however_far_from_either_end_it_stands(home):
    session_id = fixtures.stopped(home, "far", title="A title")
    path = fixtures.transcript_path(home, session_id)
    filler = json.dumps({"type": "snapshot", "text": 'says "custom-title" ' * 20_000}) + "\n"
    path.write_text(filler + path.read_text() + filler * 5)
    found = home.json("show", "far")
    assert (found["id"], found["title"], found["cwd"]) == (session_id, "A title", str(home.project))


def test_a_receipt_notices_that_the_transcript_is_gone(home):
    session_id = fixtures.stopped(home, "api")
    message_id = send(home, "api", "on resume")
    assert "on resume" in notes(home.delivery(message_id))["stopped"]
    fixtures.transcript_path(home, session_id).unlink()
    assert list(notes(home.delivery(message_id))) == ["unreachable"]
    assert "left nothing to resume" in home.text("doctor", status=1)


def test_forget_frees_the_name_of_an_unknown_session_until_it_stirs(home):
    fake = fixtures.running(home, "api", pidDomain="win32:elsewhere")
    assert "peerpost forget" in listed(home, fake.id)["why"]
    other = fixtures.running(home)
    assert home.refusal("name", "api", "--session", other.id)["code"] == "name-held"
    assert home.refusal("forget", other.id)["code"] == "not-allowed"

    assert home.json("forget", "api")["state"] == "stopped"
    assert listed(home, fake.id) is None
    home.text("name", "api", "--session", other.id)
    fake.update(updatedAt=fixtures.now_ms())
    assert listed(home, fake.id)["state"] == "unknown"


def test_rows_that_were_listed_apart_become_one_with_all_their_mail(home):
    """A store from before a move was understood has a row for each id."""
    old, new = fixtures.stopped(home, "api"), fixtures.running(home)
    handle = listed(home, new.id)["handle"]
    sent = [send(home, each, "hello") for each in (old, new.id)]
    home.text("group", "add", "team", new.id)
    with fixtures.transcript_path(home, old).open("a") as file:
        file.write(json.dumps({"type": "continued-in", "continuedInSessionId": new.id}) + "\n")

    (row,) = [s for s in home.json("who", "--all")["sessions"] if s["client"] != "mailbox"]
    assert (row["id"], row["continued_as"], row["state"]) == (old, new.id, "running")
    assert {home.delivery(each)["to"]["id"] for each in sent} == {old}
    assert {home.json("show", each)["id"] for each in (handle, "api", new.id)} == {old}
    assert [each["id"] for each in home.json("group")["groups"][0]["members"]] == [old]
