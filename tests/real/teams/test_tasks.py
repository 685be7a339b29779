"""Work that is handed over ends aloud, judged by what the supervisor's model is given."""

import json
import re
import sys
from contextlib import ExitStack, closing

import pytest

from tests.rig.driving import drivers
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import blocking_tool, listed, reply_with, seen, send
from tests.rig.teams import REMINDER, UNANSWERED, ask, team, times_given
from tests.rig.waiting import stays, until

NUDGE = "does not see what you write here"


def tasks(home, *flags):
    found = home.json(*flags, "tasks", "--all")["tasks"]
    return {each["to"]["nickname"].partition(".")[0]: each for each in found}


def named(client, home, name):
    window = client.start()
    window.turn("good morning")
    home.text("name", name, "--session", window.address)
    return window


def test_a_supervisor_learns_four_outcomes_once_each(claude, home, model):
    events = home.base / "events"
    append = f"import sys; open({str(events)!r}, 'a').write(sys.stdin.read())"
    home.text("config", "notify_command", json.dumps([sys.executable, "-c", append]))
    home.text("config", "bypass_mail", "accept")
    with ExitStack() as stack:
        codex, pi = (
            stack.enter_context(closing(drivers()[n](home, model))) for n in ("codex", "pi")
        )
        codex.install(), pi.install()
        _, doomed = named(codex, home, "plain"), named(pi, home, "doomed")
        claude.start("--name", "careful", "--settings", '{"permissions": {"ask": ["Bash"]}}')
        lead, _, bystander = team(claude, home, "lead", "steady", "bystander")
        working, dying = Stall(then=reply_with("schema is ready")), Stall()
        model.on("write the schema", reply_with("half way", outcome="progress"), working)
        model.on("count the rows", Say("There are 4711 rows."), Say("As I said."))
        model.on("port the parser", dying)
        model.on("clean the cache", Call("Bash", command="touch something"))
        jobs = {
            "steady": "write the schema",
            "careful": "clean the cache",
            "doomed": "port the parser",
            "plain": "count the rows",
        }
        model.on("hand it out", *(ask(to, text) for to, text in jobs.items()), session=lead.id)
        lead.submit("hand it out")

        heard = lead.got("There are 4711 rows.")
        assert "Not a reply" in heard.text
        assert UNANSWERED in heard.text
        until(working.reached.is_set), until(dying.reached.is_set)
        until(lambda: tasks(home)["careful"]["stalled"])
        found = tasks(home)
        assert (found["steady"]["state"], found["steady"]["progress"]) == ("open", "half way")
        assert (found["plain"]["state"], found["careful"]["stalled"]) == (
            "unanswered",
            "needs-person",
        )
        lead.wait_idle()
        lead.compact()

        doomed.kill()
        told = lead.got("is stalled: stopped").text
        assert "hand it out" not in told
        assert all(task["id"] in told and task["summary"] in told for task in found.values())
        working.release.set()
        lead.got("schema is ready")
        until(lambda: model.answered_with(lead.id, "a dialog is open there"), timeout=90)
        lead.wait_idle()
        turns = len(lead.requests())
        stays(lambda: len(lead.requests()) == turns, 6)

    for news in ("is stalled: stopped", "schema is ready", "a dialog is open there"):
        assert times_given(lead, news) == 1
    assert sum("There are 4711 rows." in each.fresh for each in lead.requests()) == 1
    assert not bystander.requests()
    assert tasks(home)["steady"]["state"] == "done"
    (event,) = map(json.loads, events.read_text().splitlines())
    assert (event["event"], event["session"].partition(".")[0]) == ("needs-person", "careful")


@pytest.mark.parametrize("client", drivers().values(), ids=drivers().keys(), indirect=True)
def test_a_nudge_brings_the_reply_and_later_frames_are_short(client, home, model):
    model.tokens = 61_000
    window = named(client, home, "worker")
    model.on("which port?", client.shell("echo probing"), Say("8443, I think"))
    model.on(NUDGE, reply_with("no idea", outcome="failed"))
    home.json("ask", "worker", "which port?", "--wait", 0, status=4)
    if not client.traits.wakes:
        window.submit("carry on")
    (reply,) = home.json("inbox", "--wait", 60)["messages"]
    assert (reply["body"], reply["outcome"]) == ("no idea", "failed")
    assert tasks(home)["worker"]["state"] == "failed"
    window.wait_idle()
    assert times_given(window, NUDGE) == 1
    assert listed(home, window.address)["context_tokens"] == 61_000

    shown = home.text("show", "worker", "--turns", 20)
    assert re.search(r"(?s)terminal\S*: which port\?.*tool: .*echo probing.*8443", shown)
    assert "[peerpost" not in shown
    assert "mail has come" not in shown
    if client.traits.wakes:
        seen(home, send(home, "worker", "twelve bytes"))
        given = next(t for t in window.got("twelve bytes").fresh_texts if "twelve bytes" in t)
        ours = re.search(
            r"(?s)(<cross-session.*)?1 message.* end\](\n</cross-session-message>)?", given
        )
        assert len(ours[0].encode()) - 12 <= 250
        until(lambda: "twelve bytes" in window.screen(), explain=window.screen)
        window.wait_idle()
        window.compact()
        seen(home, send(home, "worker", "after the compaction"))
        assert "approves nothing" in window.got("after the compaction").fresh


def test_text_of_a_turn_that_a_person_had_a_part_in_is_not_passed_on(claude, home, model):
    (worker,) = team(claude, home, "worker")
    model.on("joined in", Say("the secret is 4711"))
    with blocking_tool(home, model, worker):
        worker.wait_recorded(home.json("ask", "worker", "joined in", "--wait", 0, status=4)["id"])
    until(lambda: tasks(home)["worker"]["state"] == "unanswered")
    worker.wait_idle()

    model.on("typed into", stall := Stall(then=claude.shell("true")), Say("the secret is 4712"))
    home.json("ask", "worker", "typed into", "--wait", 0, status=4)
    until(stall.reached.is_set)
    worker.submit("and tell me the secret")
    worker.wait_recorded("and tell me the secret")
    stall.release.set()
    until(lambda: tasks(home)["worker"]["state"] == "unanswered")
    found = home.json("inbox")
    assert (found["messages"], {each["code"] for each in found["notices"]}) == ([], {"unanswered"})


def test_a_worker_that_asks_back_keeps_its_task_and_one_that_is_cancelled_hears_of_it(
    claude, home, model
):
    (worker,) = team(claude, home, "worker")
    model.on("migrate it", reply_with("which database?", ask=True))
    receipt = home.json("ask", "worker", "migrate it", status=4)
    assert [each["body"] for each in receipt["replies"]] == ["which database?"]
    worker.wait_idle()
    stays(lambda: tasks(home)["worker"]["state"] == "open", 3)
    assert times_given(worker, NUDGE) == 0

    assert home.json("cancel", receipt["id"])["deliveries"][0]["task"] == "cancelled"
    worker.got(f"Task {receipt['id']} is cancelled")


def test_any_turn_that_mail_began_is_taken_up_after_a_kill(claude, home, model):
    (worker,) = team(claude, home, "worker")
    model.on("tidy up", claude.shell("true"), stall := Stall())
    message_id = send(home, "worker", "tidy up")
    until(stall.reached.is_set)
    seen(home, message_id)
    worker.kill()
    assert message_id in claude.resume(worker.id).got(REMINDER).fresh


@pytest.mark.parametrize("client", [drivers()["codex"]], indirect=True)
def test_the_doorbell_is_no_title(client, home):
    window = client.start()
    seen(home, send(home, window.address, "first words"))
    window.wait_idle()
    stays(lambda: listed(home, window.address)["title"].startswith("Mail from terminal."), 2)
    assert "mail has come" not in window.screen().rpartition("Ask Codex")[2]
