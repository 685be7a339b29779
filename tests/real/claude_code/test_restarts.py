"""Addresses and mail outlive the process."""

import json
import uuid

import psutil
import pytest

from tests.rig.model import Call, Stall
from tests.rig.scripts import blocking_tool, listed, message_ids, notes, seen, send
from tests.rig.waiting import stays, until


@pytest.fixture
def billing(claude):
    window = claude.start("--name", "billing")
    window.turn("hello")
    return window


def test_mail_for_a_killed_session_arrives_once_on_resume(claude, billing, home):
    bystander = claude.start()
    before = listed(home, billing.id)
    (courier,) = [
        c for c in psutil.Process(billing.terminal.pid).children() if "mcp" in c.cmdline()
    ]
    billing.kill()
    until(lambda: not courier.is_running())
    assert listed(home, billing.id, "--all")["state"] == "stopped"
    assert "gets it on resume" in home.text("send", "billing", "by nickname")
    receipt = home.json("send", billing.id.upper(), "by id")
    assert receipt["deliveries"][0]["state"] == "queued"
    assert "stopped" in notes(receipt["deliveries"][0])

    resumed = claude.resume(billing.id)
    seen(home, receipt["id"])
    resumed.wait_idle()
    text = resumed.turn("anything else").text
    assert (text.count("by nickname"), text.count("by id")) == (1, 1)
    assert text.index("by nickname") < text.index("by id")

    resumed.submit("/compact")
    resumed.wait_recorded("compact_boundary")
    after = listed(home, billing.id)
    assert (after["handle"], after["nickname"]) == (before["handle"], before["nickname"])
    seen(home, send(home, "billing", "after compaction"))
    assert not bystander.requests()


def test_mail_in_the_clients_queue_at_a_kill_is_repeated(claude, billing, model, home):
    with blocking_tool(home, model, billing):
        message_id = send(home, "billing", "waiting behind a tool")
        billing.wait_recorded("waiting behind a tool")
        billing.kill()
    assert home.delivery(message_id)["state"] == "queued"
    resumed = claude.resume(billing.id)
    seen(home, message_id)
    resumed.wait_idle()
    text = resumed.turn("anything else").text
    assert text.count("waiting behind a tool") == 1
    assert "a repeat" in text


def test_mail_in_an_unanswered_request_at_a_kill_gets_a_reminder(claude, billing, model, home):
    model.on("in flight", stall := Stall())
    message_id = send(home, "billing", "in flight at the kill")
    until(stall.reached.is_set)
    until(lambda: '"kind":"peer"' in claude.transcript(billing.id).read_text())
    billing.kill()
    assert home.delivery(message_id)["state"] == "offered"
    resumed = claude.resume(billing.id)
    request = resumed.got(f"Your turn on message {message_id}")
    assert request.text.count("in flight at the kill") == 1
    assert [event["state"] for event in seen(home, message_id)["events"]] == [
        "queued",
        "offered",
        "seen",
    ]


def test_a_name_works_after_resuming_a_transcript_of_100_mb(claude, billing, home):
    billing.submit("/rename ledger")
    until(lambda: billing.record()["name"] == "ledger")
    billing.quit()
    filler = {"type": "progress", "sessionId": billing.id, "data": "x" * 100_000}
    with claude.transcript(billing.id).open("a") as transcript:
        transcript.writelines(json.dumps(filler) + "\n" for _ in range(1050))
    assert claude.transcript(billing.id).stat().st_size > 100 * 1024 * 1024
    resumed = claude.resume(billing.id)
    assert seen(home, send(home, "ledger", "still you?"))["to"]["id"] == billing.id
    resumed.got("still you?")


def test_queued_mail_stays_with_the_session_that_lost_its_name(claude, billing, home):
    billing.kill()
    first = send(home, "billing", "for the first")
    newcomer = claude.start("--name", "billing")
    (delivery,) = home.json("send", "billing", "for the second", "--wait", 60)["deliveries"]
    assert delivery["to"]["id"] == newcomer.id
    assert billing.id in notes(delivery)["moved"]
    assert newcomer.id in notes(delivery)["moved"]
    assert "for the first" not in newcomer.got("for the second").text

    newcomer.kill()
    resumed = claude.resume(billing.id)
    seen(home, first)
    assert "for the second" not in resumed.got("the name billing was given to").text
    assert listed(home, billing.id)["nickname"] is None
    resumed.wait_idle()
    resumed.submit("/rename billing")
    until(lambda: listed(home, billing.id)["nickname"])


def test_one_id_in_two_processes_gets_each_message_once(claude, billing, model, home):
    second = claude.resume(billing.id)
    row = until(lambda: (row := listed(home, billing.id))["processes"] == 2 and row)
    assert "open in 2 processes" in row["remarks"][0]
    seen(home, send(home, "billing", "only once"))
    stays(lambda: len(model.answered_with(billing.id, "only once")) == 1, 1)
    billing.kill()
    seen(home, send(home, billing.id, "to the survivor"))
    second.terminal.wait_for("peerpost message")


def test_a_headless_run_gets_waiting_mail_and_prints_what_it_would(claude, model, home):
    session_id = str(uuid.uuid4())
    claude.run("-p", "--session-id", session_id, "first run")
    message_id = send(home, session_id, "for the batch job")
    model.on("second run", Call("whoami"))
    assert claude.run("-p", "--resume", session_id, "second run").strip() == "ok"
    assert message_ids(model.wait_for(session_id, "second run").fresh) == [message_id]
    assert "headless" in model.requests(session_id)[-1].fresh
    seen(home, message_id)
    assert len(model.requests(session_id)) == 3
