"""A send reads only what has changed and whom it concerns, and still misses nothing."""

import time
from contextlib import closing, suppress
from unittest import mock

import pytest

import peerpost
from peerpost.actions.calls import open_runtime
from peerpost.clients.claude_code import registry
from peerpost.clients.kit import stamps
from peerpost.sessions import launches, presence, surveying
from peerpost.store.rows import LaunchRow
from tests.rig import fixtures, rpc
from tests.rig.scripts import query
from tests.rig.waiting import until


@pytest.fixture(params=["a host", "a new process"])
def send(request, home):
    """Gives a send's answer as text. A host remembers by itself, and a command by the store."""
    if request.param == "a new process":
        return lambda to: (done := home.run("--as", "ann", "send", to, "hi")).stdout + done.stderr
    host = rpc.host(home, "ann")

    def call(to):
        answer = host.request("tools/call", name="send", arguments={"to": to, "text": "hi"})
        return answer["result"]["content"][0]["text"]

    return call


def reached(home):
    return query(home, "SELECT recipient FROM deliveries ORDER BY id DESC LIMIT 1")[0][0]


def test_every_change_between_two_sends_counts(home, send):
    first, other = fixtures.running(home, "api"), fixtures.running(home)
    assert send("api").startswith("queued")

    other.rename("api")  # it is refused the nickname, but its client shows it
    assert "2 sessions answer to 'api'" in send("api")
    other.rename("web")
    assert send("api").startswith("queued")
    assert reached(home) == first.id

    first.kill()  # which changes no record
    other.rename("api")
    assert send("api").startswith("queued")
    assert reached(home) == other.id

    newcomer = fixtures.running(home, "db")
    assert "stopped" not in send("db")
    assert reached(home) == newcomer.id
    newcomer.kill()
    assert "stopped" in send("db")

    elsewhere = fixtures.running(home, "docs", root=".claude-work")
    assert send("docs").startswith("queued")
    assert reached(home) == elsewhere.id


def test_a_slow_survey_does_not_bury_a_later_rename(home, send):
    fixtures.running(home, "api")
    other, survey_of = fixtures.running(home, "web"), surveying.survey_of
    assert send("api").startswith("queued")

    def overtaken(*arguments):
        surveying.survey_of, survey = survey_of, survey_of(*arguments)
        other.rename("api")
        until(lambda: stamps.of_file(str(other.path)))
        assert "2 sessions answer to 'api'" in send("api")
        return survey

    with closing(open_runtime()) as slow, mock.patch.object(surveying, "survey_of", overtaken):
        presence.scan(slow, only=["claude-code"])
    assert "2 sessions answer to 'api'" in send("api")


def test_a_rename_in_the_desktop_app_counts(home, send):
    session = fixtures.running(home, entrypoint="claude-desktop")
    own_id = fixtures.desktop_record(home, session.id, title="api", titleSource="user")
    for _ in range(3):
        assert send("api").startswith("queued")
    fixtures.desktop_record(home, session.id, own_id, title="web", titleSource="user")
    assert "api is now web" in send("api")


def test_a_send_reads_only_the_changed_records_and_its_recipients(home, monkeypatch):
    recipient, busy, *_ = sessions = [fixtures.running(home, f"w{n}") for n in range(6)]
    until(lambda: None not in stamps.of_paths([str(each.path) for each in sessions]))
    peerpost.send("w0", "hi")
    pids, read = [], registry.read
    monkeypatch.setattr(registry, "read", lambda root, pid: pids.append(pid) or read(root, pid))

    peerpost.send("w0", "hi")
    assert pids == [recipient.process.pid]
    busy.update(status="busy")
    peerpost.send("terminal", "hi")
    assert pids == [recipient.process.pid, busy.process.pid]

    pids.clear()
    busy.update(cwd=str(moved_to := home.folder("moved")))
    peerpost.send("terminal", "hi")
    assert pids == [busy.process.pid]
    assert query(home, "SELECT cwd FROM sessions WHERE id = ?", busy.id) == [(str(moved_to),)]


def test_a_result_is_kept_only_while_its_file_is_unchanged(home):
    path, readings = home.base / "state", []

    @stamps.kept_while(stamps.of_file)
    def read(_path):
        readings.append(path.read_text())
        return readings[-1]

    for text in ("idle", "busy", "idle"):  # of one size, and as likely as not of one time
        path.write_text(text)
        assert read(str(path)) == text
    until(lambda: stamps.of_file(str(path)))
    readings.clear()
    assert [read(str(path)), read(str(path)), *readings] == ["idle"] * 3
    path.write_text("busy")
    assert read(str(path)) == "busy"


def test_a_look_tells_of_any_session_and_stands_by_it(home):
    named, other, killed = sessions = [fixtures.running(home) for _ in range(3)]
    until(lambda: None not in stamps.of_paths([str(each.path) for each in sessions]))
    with closing(open_runtime()) as runtime:
        presence.catch_up(runtime, presence.look_at(runtime))
        killed.kill()
        snapshot = presence.look_at(runtime, [named.id])
        assert runtime.session(killed.id).state == "running"
        named.update(status="busy")
        assert snapshot.live[named.id][0].activity == "idle"
        assert presence.row_of(runtime, snapshot, killed.id).state == "stopped"
        assert {*snapshot.live} == {named.id, other.id}


def test_a_look_finds_that_a_session_in_doubt_has_stopped(home):
    session = fixtures.running(home)
    with closing(open_runtime()) as runtime:
        presence.scan(runtime)
        session.kill()
        runtime.store.sessions.update(runtime.session(session.id)._replace(state="unknown"))
        session.path.unlink()
        presence.look_at(runtime, [session.id])
        assert runtime.session(session.id).state == "stopped"


def test_a_killed_worker_frees_its_place_before_anyone_has_looked_at_it(home):
    worker = fixtures.running(home)
    with closing(open_runtime()) as runtime:
        presence.scan(runtime)
        launch = LaunchRow("key", worker.id, "claude-code", is_counted=True, state="ready")
        runtime.store.launches.save(launch)
        assert launches.running_count(runtime) == 1
        worker.kill()
        assert launches.running_count(runtime) == 0


def test_what_a_look_recorded_is_found_again_after_a_rollback(home):
    session = fixtures.running(home, "api")
    with closing(open_runtime()) as runtime:
        with suppress(KeyError), runtime.store.transaction():
            presence.catch_up(runtime, presence.look_at(runtime))
            raise KeyError
        assert runtime.find_session(session.id) is None
        presence.catch_up(runtime, presence.look_at(runtime))
        assert runtime.session(session.id).nickname == "api"


def test_a_locked_store_does_not_hold_up_a_look(home):
    session = fixtures.running(home, "api")
    home.text("send", "api", "hi")
    session.update(status="busy")
    holder, runtime = open_runtime(), open_runtime(lock_wait_s=600)
    with closing(holder), closing(runtime), holder.store.transaction():
        assert presence.look_at(runtime, [session.id]).live[session.id][0].activity == "busy"


def test_a_database_is_read_again_in_case_a_commit_was_slow(home, monkeypatch):
    path = home.base / "slow.db"
    path.write_text("pages")
    written_ns, found = path.stat().st_ctime_ns, []
    for age_s in (0.1, 0.6, 0.7, 6, 100, 1000):
        monkeypatch.setattr(time, "time_ns", lambda s=age_s: written_ns + int(s * 1e9))
        found.append(stamps.of_database(str(path)))
    assert found[0] is None
    assert [found.index(each) for each in found] == [0, 1, 1, 3, 4, 4]
