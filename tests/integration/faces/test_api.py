"""`import peerpost`, and the example that supervises workers with it."""

import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import peerpost
from tests.rig import fixtures


def python(home, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=home.env, capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr


def test_importing_the_package_loads_nothing_else(home):
    code = "import sys; before = {*sys.modules}; import peerpost; print({*sys.modules} - before)"
    assert python(home, "-c", code) == "{'peerpost'}\n"
    assert all(getattr(peerpost, name).__name__ == name for name in peerpost.__all__)
    assert not hasattr(peerpost, "sned")


@pytest.mark.slow
def test_a_type_checker_sees_the_types(home):
    script = home.project / "script.py"
    script.write_text(
        "import peerpost\n"
        "state: str = peerpost.send('a', 'b', wake=True).deliveries[0].state\n"
        "body: int = peerpost.Mailbox('me').inbox().messages[0].body\n"
        "peerpost.ask('a', 'b', if_stopped='maybe')\n"
        "peerpost.sned('a', 'b')\n"
    )
    report = python(home, "-m", "mypy", "--strict", script)
    assert re.findall(r"^script.py:(\d+): error", report, re.MULTILINE) == ["3", "4", "5"], report


def test_the_records_are_those_of_the_command_line(home):
    api = fixtures.running(home, "api")
    (session,) = peerpost.who().sessions
    assert peerpost.as_json(peerpost.who(repo=home.project)) == home.json("who")
    receipt = peerpost.send(session, "hello", wake=False, key="k")
    assert (receipt.deliveries[0].to.id, receipt.body) == (api.id, None)
    assert peerpost.as_json(peerpost.status(receipt)) == home.json("status", receipt.id)
    assert peerpost.send("api", "hello", key="k").id == receipt.id
    assert peerpost.as_json(peerpost.search("hello")) == home.json("search", "hello")


def test_mailboxes_ask_and_answer_from_any_thread(home):
    lead, workers = peerpost.Mailbox("lead"), [peerpost.Mailbox(name) for name in ("api", "web")]

    def work(worker):
        (question,) = worker.inbox(wait=60).messages
        return worker.reply(question, question.body.upper(), wait=60).deliveries[0]

    with ThreadPoolExecutor() as pool:
        deliveries = pool.map(work, workers)
        replies = lead.ask(["api", "web"], "ready?").replies
        assert [(each.state, each.evidence) for each in deliveries] == [("seen", "ack")] * 2
    assert [each.body for each in replies] == ["READY?"] * 2
    assert lead.inbox().messages == []


def test_readers_of_one_mailbox_never_get_the_same_message(home):
    queue = peerpost.Mailbox("queue")
    sent = [peerpost.send("queue", f"job {number}").id for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(lambda _: queue.inbox(limit=1, wait=30).messages[0].id, sent)
        assert sorted(taken) == sorted(sent)


def test_mail_that_is_not_acknowledged_is_shown_again(home):
    reader = peerpost.Mailbox("reader")
    receipt = peerpost.send("reader", "hello", wait=0.1)
    assert receipt.deliveries[0].state == "queued"
    for _ in range(2):
        (message,) = reader.inbox(ack=False).messages
    reader.ack(message)
    assert (reader.inbox().messages, len(reader.inbox(all=True).messages)) == ([], 1)


def test_inside_a_session_it_acts_as_that_session_and_never_acknowledges(home, monkeypatch):
    api = fixtures.running(home, "api")
    message_id = peerpost.send("api", "hello").id
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", api.id)
    assert peerpost.reply(message_id, "hi").sender.id == api.id
    assert [each.id for each in peerpost.inbox().messages] == [message_id]
    assert peerpost.status(message_id).deliveries[0].state == "queued"


def test_search_takes_the_commands_filters(home):
    api = fixtures.running(home, "api")
    fixtures.stopped(home, cwd=home.folder("blog"))
    assert len(peerpost.search("hello").hits) == 2
    assert [hit.session.id for hit in peerpost.search("hello", session="api").hits] == [api.id]
    assert [hit.session.id for hit in peerpost.search("hello", repo=".").hits] == [api.id]
    assert peerpost.search("hello", since=datetime.now(UTC) + timedelta(hours=1)).hits == []
    assert peerpost.search("hello", limit=1).more


def test_refusals_are_those_of_the_command_line(home):
    fixtures.running(home, "reviewer")
    with pytest.raises(peerpost.Refused) as raised:
        peerpost.send("reveiwer", "hello")
    error = raised.value
    fields = {"code": error.code, "message": error.message, "candidates": error.candidates}
    assert peerpost.as_json(fields) == home.refusal("send", "reveiwer", "hello")
    with pytest.raises(peerpost.Refused, match="belongs to session"):
        peerpost.Mailbox("reviewer")
    (home.base / "file").touch()
    with pytest.raises(peerpost.EnvironmentFault, match="file/state"):
        peerpost.Mailbox("me", home=home.base / "file/state")


@pytest.mark.parametrize(
    "change",
    [
        {"to": None},
        {"to": ["reader", 3]},
        {"text": b"bytes"},
        {"wait": -1},
        {"wait": math.nan},
        {"expires": "2h"},
        {"if_stopped": "maybe"},
        {"quiet": True},
    ],
    ids=str,
)
def test_a_bad_argument_is_a_usage_error_and_nothing_is_sent(home, change):
    reader = peerpost.Mailbox("reader")
    with pytest.raises(peerpost.UsageError, match="must be"):
        peerpost.send(**{"to": "reader", "text": "hello"} | change)
    assert reader.inbox().messages == []
