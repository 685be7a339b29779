"""Tasks between mailboxes and made-up sessions, with a clock that can be put forward."""

import json
import math
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

import peerpost
from peerpost.actions.calls import Call
from peerpost.core import limits
from peerpost.delivery import task_checks
from tests.rig import fixtures, rpc
from tests.rig.scripts import notes, query, runtime_at, send
from tests.rig.teams import begin, mailboxes, outcome, wait_until_waiting
from tests.rig.waiting import stays, until


def ask(home, to, text="do it", sender="lead"):
    return home.json("--as", sender, "ask", to, text, "--wait", 0, status=4)["id"]


def states(home, *flags):
    return [
        (each["state"], each["stalled"]) for each in home.json(*flags, "tasks", "--all")["tasks"]
    ]


def news(home, *moments):
    """What the mailbox `lead` is told, if its tasks are looked at after so many seconds."""
    for seconds in moments:
        with closing(runtime_at(seconds)) as runtime:
            task_checks.check(runtime, Call(runtime, "lead").caller.id)
    told = query(
        home, "SELECT text FROM notices WHERE told_at IS NULL AND wakes AND audience = 'model'"
    )
    query(home, "UPDATE notices SET told_at = 1; UPDATE tasks SET news = NULL")
    return [text for (text,) in told]


def test_progress_keeps_a_task_open_and_the_first_final_reply_stands(home):
    mailboxes(home, "api", "web")
    asking = begin(home, "--as", "lead", "ask", "api", "\nBuild it\nwith care")
    wait_until_waiting(asking)
    (task,) = home.json("--as", "api", "tasks")["tasks"]
    assert (task["summary"], task["state"], task["progress"]) == ("Build it", "open", None)
    assert home.json("--as", "web", "tasks")["tasks"] == []

    sent = home.json("--as", "api", "reply", task["id"], "half way\nmore", "--progress")
    assert notes(sent["deliveries"][0]) == {}
    stays(lambda: asking.poll() is None, 0.5)
    assert home.json("tasks")["tasks"][0]["progress"] == "half way"
    assert home.refusal("--as", "web", "reply", task["id"], "mine")["code"] == "bad-reply"
    assert home.refusal("--as", "api", "reply", "mnothing", "x")["code"] == "unknown-message"

    home.json("--as", "api", "reply", task["id"], "no disk", "--failed")
    assert [(each["body"], each["outcome"]) for each in outcome(asking)["replies"]] == [
        ("no disk", "failed")
    ]
    again = home.json("--as", "api", "reply", task["id"], "done after all")
    assert "failed already" in notes(again["deliveries"][0])["task-ended"]
    assert (home.json("tasks")["tasks"], states(home)) == ([], [("failed", None)])
    assert [each["body"] for each in home.json("--as", "lead", "inbox")["messages"]] == [
        "half way\nmore",
        "done after all",
    ]


def test_progress_ends_no_wait_and_needs_a_task(home):
    mailboxes(home, "api", "lead")
    home.json("--as", "api", "reply", ask(home, "api"), "on it", "--progress")
    assert (
        home.json("--as", "lead", "inbox", "--wait", 0.1, status=4)["messages"][0]["outcome"]
        == "progress"
    )
    plain = home.json(
        "--as", "api", "reply", send(home, "api", "hi", sender="lead"), "x", "--progress"
    )
    assert "no-task" in notes(plain["deliveries"][0])
    assert home.json("--as", "lead", "inbox", "--wait", 5)["messages"][0]["outcome"] is None


def test_cancelling_tells_only_those_who_had_it(home):
    mailboxes(home, "api", "web")
    task = ask(home, "api,web")
    home.json("--as", "api", "inbox")
    assert "not-allowed" in rpc.host(home, "api").call(
        "send", fails=True, reply_to=task, outcome="cancelled"
    )
    assert "cancelled" in rpc.host(home, "lead").call("send", reply_to=task, outcome="cancelled")
    assert states(home) == [("cancelled", None)] * 2
    assert [each["outcome"] for each in home.json("--as", "api", "inbox")["messages"]] == [
        "cancelled"
    ]
    assert home.json("--as", "web", "inbox")["messages"] == []
    assert home.refusal("cancel", task)["code"] == "too-late"


def test_an_ask_that_ends_unseen_is_unanswered_and_a_held_one_shows_no_words(home):
    mailboxes(home, "api", "lead")
    home.text("policy", "hold", "--session", "api")
    task = ask(home, "api", "the secret")
    assert states(home) == [("open", "held")]
    assert "secret" not in home.text("--as", "api", "tasks") + rpc.host(home, "api").call("status")
    assert news(home, 0, 60) == []  # the receipt has said it
    home.text("deny", task)
    assert states(home) == [("unanswered", None)]
    assert len(news(home)) == 1


def test_each_stall_is_told_once_and_one_notice_covers_several(home):
    workers = [fixtures.running(home, name, status="busy") for name in ("api", "web", "db")]
    ask(home, "api,web,db")
    query(home, "UPDATE deliveries SET state = 'seen', evidence = 'transcript'")
    assert news(home, 0, 5) == []
    for each in workers[:2]:
        each.kill()
    assert news(home, 0, 1) == []
    (told,) = news(home, 6)
    assert (told.count("is stalled: stopped"), "db." in told) == (2, False)
    assert news(home, 7, 60) == []

    workers[2].update(status="waiting", waitingFor="permission prompt")
    assert news(home, 0, 20) == []
    assert "dialog" in news(home, 35)[0]
    assert sorted(stalled for _, stalled in states(home)) == ["needs-person", "stopped", "stopped"]


def test_a_follower_rests_while_nothing_changes_and_notices_a_stall_at_once(home):
    worker = fixtures.running(home, "api", status="busy")
    ask(home, "api")
    query(home, "UPDATE deliveries SET state = 'seen', evidence = 'transcript'")
    follower = task_checks.Follower()
    with (
        closing(runtime_at(0)) as runtime,
        mock.patch.object(task_checks, "check", wraps=task_checks.check) as check,
        mock.patch.object(limits, "SLOW_POLL_S", math.inf),
    ):
        lead = Call(runtime, "lead").caller.id

        def stall():
            assert follower.check(runtime, lead)
            return (runtime.store.tasks.open_by(lead)[0].stall or "").partition(" ")[0]

        assert [stall(), stall()] == ["", ""]
        check.reset_mock()
        assert [stall(), stall(), check.call_count] == ["", "", 0]
        worker.update(status="waiting", waitingFor="permission prompt")
        assert stall() == "needs-person"
        worker.update(status="busy")
        assert [stall(), stall()] == ["", ""]
        worker.kill()
        assert stall() == "stopped"


def test_a_stall_that_has_passed_is_not_told(home):
    worker = fixtures.running(home, "api", status="busy")
    task = ask(home, "api")
    worker.kill()
    for seconds in (0, 6):
        task_checks.check(runtime := runtime_at(seconds), Call(runtime, "lead").caller.id)
    assert query(home, "SELECT count(*) FROM notices WHERE wakes") == [(1,)]
    home.text("--as", "lead", "cancel", task)
    assert news(home) == []


def test_notices_count_as_hops(home):
    worker = fixtures.running(home, "api", status="busy")
    ask(home, "api")
    query(home, "UPDATE messages SET hops = 15")
    worker.kill()
    assert news(home, 0, 6) == []
    assert query(home, "SELECT code, wakes, hops FROM notices") == [("task-stalled", 0, 16)]


def test_a_waiting_ask_wakes_a_group(home):
    fixtures.running(home, "api")
    home.text("group", "add", "team", "api")
    for wait_s, is_quiet in ((0, True), (0.01, False)):
        receipt = home.json("ask", "+team", "ready?", "--wait", wait_s, status=4)
        assert ("quiet" in notes(receipt["deliveries"][0])) == is_quiet


def test_the_python_api(home):
    lead, api = peerpost.Mailbox("lead"), peerpost.Mailbox("api")
    first, second = (lead.ask("api", text, wait=0) for text in ("one", "two"))
    api.reply(api.tasks()[0], "soon", outcome="progress")
    lead.cancel(second)
    assert [(each.id, each.progress) for each in lead.tasks()] == [(first.id, "soon")]
    assert [each.state for each in lead.tasks(all=True)] == ["open", "cancelled"]
    with pytest.raises(peerpost.UsageError):
        api.reply(first.id, "x", outcome="done")


def test_the_person_is_notified_with_no_shell_and_a_failure_is_named(home):
    events = home.base / "events; $(x)"
    append = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read())"
    home.text("config", "notify_command", json.dumps([sys.executable, "-c", append, str(events)]))
    mailboxes(home, "api")
    home.text("policy", "hold", "--session", "api")
    ids = {
        "mail": send(home, "terminal", "`ls` \x1b[2J done", sender="ci"),
        "held": send(home, "api", "x", sender="ci"),
    }
    until(lambda: events.exists() and events.read_text().count("\n") == 2)
    found = {each["event"]: each for each in map(json.loads, events.read_text().splitlines())}
    assert {event: each["id"] for event, each in found.items()} == ids
    assert "`ls`" in found["mail"]["text"]
    assert "\x1b" not in found["mail"]["text"]
    assert "1 message for you" in home.text("who")

    home.text("config", "notify_command", '["no-such-program"]')
    send(home, "terminal", "again", sender="ci")
    until(lambda: "notify_command" in home.run("doctor").stdout)


def test_a_wake_into_a_large_cold_context_is_called_costly(home):
    for name, tokens, age_s in (("big", 150_000, 3600), ("warm", 150_000, 0), ("small", 900, 3600)):
        at = int((runtime_at(-age_s).now()) * 1000)
        session = fixtures.running(home, name, updatedAt=at)
        usage = {"input_tokens": 5, "cache_read_input_tokens": tokens - 5}
        path = fixtures.transcript_path(home, session.id)
        with path.open("a") as file:
            print(json.dumps({"type": "assistant", "message": {"usage": usage}}), file=file)
        home.json("who")
        query(home, "UPDATE sessions SET active_at = ? WHERE id = ?", at / 1000, session.id)
        (delivery,) = home.json("send", name, "hello")["deliveries"]
        assert delivery["to"]["context_tokens"] == tokens
        assert ("costly" in notes(delivery)) == (name == "big")
    assert "costly" not in notes(home.json("send", "big", "hello", "--quiet")["deliveries"][0])


def test_a_watch_takes_lists_and_groups(home):
    *_, db = (fixtures.running(home, name, status="busy") for name in ("api", "web", "db"))
    home.text("group", "add", "back", "web", "db")
    watching = begin(home, "watch", "api,+back", "--for", "idle")
    wait_until_waiting(watching)
    db.update(status="idle")
    assert outcome(watching)["session"]["id"] == db.id


def test_the_example_for_desktops_passes_the_text_as_an_argument(home):
    stand_in, shown = home.folder("stand-ins") / "notify-send", home.base / "shown"
    stand_in.write_text(f'#!/bin/sh\nprintf "%s|" "$@" > {shown}\n')
    stand_in.chmod(0o755)
    example = Path(__file__).parents[3] / "examples/notify.py"
    home.text("config", "notify_command", json.dumps([sys.executable, str(example)]))
    path = {"PATH": f"{stand_in.parent}:{home.env['PATH']}"}
    home.text("--as", "ci", "send", "terminal", "<b>$(id)", env=path)
    until(lambda: shown.exists() and shown.read_text().endswith(": &lt;b&gt;$(id)|"))
