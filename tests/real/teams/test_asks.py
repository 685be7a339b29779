"""Asking, with real Claude Code sessions on both sides."""

import threading
import time
from contextlib import closing

import pytest

from peerpost.actions.calls import open_runtime
from peerpost.core.tasks import TOLD_AFTER_S
from peerpost.delivery import delivering
from peerpost.runtime import notices
from peerpost.sessions import presence
from tests.rig.model import Call, Fail, Say, Stall
from tests.rig.scripts import notes, query, reply_with, seen
from tests.rig.teams import (
    REMINDER,
    UNANSWERED,
    answer,
    ask,
    begin,
    outcome,
    review_later,
    states,
    team,
    times_given,
    waits_for,
)
from tests.rig.waiting import stays, until

QUESTION = "How many tests fail?"
LOOK = Call("Bash", command="ls")


def reached(stall):
    assert stall.reached.wait(45)


def asked_from_a_terminal(home, address):
    return home.json("ask", address, QUESTION, "--wait", 0, status=4)["id"]


@pytest.mark.parametrize("killed", ["before seen", "after seen"])
def test_a_supervisor_gets_three_answers_once_despite_a_kill_and_a_rename(
    claude, model, home, killed
):
    boss, api, web, db, *parked = team(claude, home, "boss", "api", "web", "db", "old", "older")
    db.turn("warm up")
    kill_point, slow = Stall(), Stall(then=Say())
    model.on("poll the team", ask("api,web,db", QUESTION, wait=120), session=boss.id)
    model.on(QUESTION, answer(QUESTION, "api has 3"), session=api.id)
    model.on(QUESTION, slow, session=web.id)
    model.on(QUESTION, *[LOOK] * (killed == "after seen"), kill_point, session=db.id)
    # The resumed worker takes its time, and the supervisor must go on waiting.
    thinking = Stall(then=LOOK)
    model.on(REMINDER, LOOK, thinking, answer(QUESTION, "db has 0"), session=db.id)
    boss.submit("poll the team")

    reached(kill_point)
    db.wait_recorded(QUESTION)
    (question,) = {message for message, to in states(home) if to == "db"}
    expected = "seen" if killed == "after seen" else "offered"
    until(lambda: states(home)[question, "db"] == expected)
    until(lambda: waits_for(home, boss.id) == ["web", "db"])

    reached(slow)
    slow.then = answer(QUESTION, "web has 7")(web.requests()[-1])
    web.submit("/rename storefront")
    until(lambda: waits_for(home, boss.id) == ["storefront", "db"], explain=web.screen)
    slow.release.set()
    until(lambda: waits_for(home, boss.id) == ["db"])

    killed_at = time.monotonic()
    db.kill()
    db = claude.resume(db.id)
    # A slower resume is a stall, which ends the wait. The answers must still come once each.
    is_in_time = time.monotonic() - killed_at < TOLD_AFTER_S["stopped"]
    until(thinking.reached.is_set, explain=lambda: db.screen() + home.text("log"))
    until(lambda: states(home)[question, "db"] == "seen")
    stays(lambda: waits_for(home, boss.id) == ["db"] or not is_in_time, 2)
    thinking.release.set()

    assert "from storefront." in boss.got("db has 0").text
    until(lambda: set(states(home).values()) == {"seen"})
    boss.wait_idle()
    assert len(boss.requests()) == 2 or not is_in_time
    boss.turn("anything else")
    assert [times_given(boss, text) for text in ("api has 3", "web has 7", "db has 0")] == [1] * 3
    assert times_given(boss, UNANSWERED) == 0
    assert (times_given(db, QUESTION), times_given(db, REMINDER)) == (1, 1)
    assert not [r for r in model.log if r.session_id in {window.id for window in parked}]


def test_crossed_asks_end_both_waits_and_both_are_answered(claude, model, home):
    ann, bob = team(claude, home, "ann", "bob")
    together = threading.Barrier(2, timeout=45)

    def at_once(step):
        return lambda _: (together.wait(), step)[1]

    for me, other, name in ((ann, "bob", "ann"), (bob, "ann", "bob")):
        model.on("go now", at_once(ask(other, f"{name} wonders", wait=600)), session=me.id)
        model.on(f"{other} wonders", answer(f"{other} wonders", f"{name} knows"), session=me.id)
    ann.submit("go now")
    bob.submit("go now")
    ann.got("bob knows")
    bob.got("ann knows")
    assert "a question came for you" in ann.requests()[-1].text + bob.requests()[-1].text
    until(lambda: list(states(home).values()) == ["seen"] * 4)
    assert (times_given(ann, "bob wonders"), times_given(bob, "ann wonders")) == (1, 1)


def test_the_question_that_began_a_turn_does_not_end_a_wait_in_it(claude, model, home):
    lead, worker = team(claude, home, "lead", "worker")

    def once_lead_waits(step):
        """An answer that came sooner would go to it as ordinary mail."""
        reading = "SELECT 1 FROM listeners WHERE role = 'reader' AND session = ?"
        return lambda request: until(lambda: query(home, reading, lead.id)) and step(request)

    for number in range(3):
        steps = ask("worker", f"count {number}", wait=60), answer(f"task {number}", "done")
        model.on(f"task {number}", *steps, session=lead.id)
        counted = once_lead_waits(reply_with(f"counted {number}"))
        model.on(f"count {number}", counted, session=worker.id)
        assert home.json("ask", "lead", f"task {number}")["replies"][0]["body"] == "done"
        assert f"counted {number}" in lead.requests()[3 * number + 1].fresh
        lead.wait_idle()
    assert times_given(lead, "a question came for you") == 0


def test_an_answer_after_the_wait_ran_out_arrives_as_mail(claude, model, home):
    boss, worker = team(claude, home, "boss", "worker")
    slow = Stall(then=LOOK)
    model.on("ask it", ask("worker", QUESTION, wait=1), session=boss.id)
    model.on(QUESTION, slow, reply_with("none at all"), session=worker.id)
    boss.turn("ask it")
    boss.got("The wait ran out")
    slow.release.set()
    boss.got("none at all")
    assert times_given(boss, "none at all") == 1


def test_an_unanswered_ask_is_told_once(claude, model, home):
    boss, worker = team(claude, home, "boss", "worker")
    model.on("ask and wait", ask("worker", "first question", wait=120), session=boss.id)
    boss.submit("ask and wait")
    boss.got(UNANSWERED)
    boss.wait_idle()

    model.on("ask and leave", ask("worker", "second question"), session=boss.id)
    busy = Stall(then=Say())
    model.on("second question", busy, session=worker.id)
    boss.turn("ask and leave")
    reached(busy)
    busy.release.set()
    second = list(states(home))[-1][0]
    until(lambda: "unanswered" in notes(home.delivery(second)))
    assert UNANSWERED in boss.got(f"Task {second}").fresh
    boss.wait_idle()
    boss.turn("one more")
    assert times_given(boss, UNANSWERED) == 2


def test_a_late_answer_takes_back_the_word_that_there_was_none(claude, model, home):
    (worker,) = team(claude, home, "worker")
    model.on(QUESTION, Call("send", to="terminal", text="with no reply_to"), session=worker.id)
    question = asked_from_a_terminal(home, "worker")
    told = until(lambda: notes(home.delivery(question)).get("unanswered"))
    stray, last_text = (message_id for message_id, to in states(home) if to == "terminal")
    assert f"unless that is {stray}" in told
    home.text("ack", stray), home.text("ack", last_text)
    model.on("answer it", answer(QUESTION, "sorry, two"), session=worker.id)
    worker.turn("answer it")
    inbox = home.json("inbox")
    assert ([each["body"] for each in inbox["messages"]], inbox["notices"]) == (["sorry, two"], [])
    assert notes(home.delivery(question)) == {}


def test_a_kill_is_followed_by_a_reminder_though_the_turn_before_ended_after_the_offer(
    claude, model, home
):
    (worker,) = team(claude, home, "worker")
    finishing, kill_point = Stall(then=Say()), Stall()
    model.on("earlier job", finishing, session=worker.id)
    model.on(QUESTION, LOOK, kill_point, session=worker.id)
    model.on(REMINDER, answer(QUESTION, "just one"), session=worker.id)
    worker.submit("earlier job")
    reached(finishing)
    asking = begin(home, "ask", "worker", QUESTION)
    worker.wait_recorded(QUESTION)
    finishing.release.set()
    reached(kill_point)
    until(lambda: list(states(home).values()) == ["seen"])
    worker.kill()
    stays(lambda: asking.poll() is None, 2)
    claude.resume(worker.id)
    assert [each["body"] for each in outcome(asking)["replies"]] == ["just one"]


@pytest.mark.parametrize("steps_before", [0, 1], ids=["before seen", "after seen"])
def test_a_model_error_is_followed_by_one_reminder_a_minute_later(
    claude, model, home, steps_before
):
    (worker,) = team(claude, home, "worker")
    model.on(QUESTION, *[LOOK] * steps_before, Fail(500), session=worker.id)
    model.on(REMINDER, answer(QUESTION, "just one"), session=worker.id)
    asking = begin(home, "ask", "worker", QUESTION)
    worker.terminal.wait_for("API Error")
    worker.wait_idle()
    before = len(worker.requests())
    stays(lambda: len(worker.requests()) == before and asking.poll() is None, 2)
    review_later(worker.id, 50)
    stays(lambda: len(worker.requests()) == before, 1)
    review_later(worker.id, 61)
    assert [each["body"] for each in outcome(asking)["replies"]] == ["just one"]
    assert (times_given(worker, QUESTION), times_given(worker, REMINDER)) == (1, 1)


@pytest.mark.parametrize("steps_before", [0, 1], ids=["before seen", "after seen"])
def test_no_reminder_follows_esc_not_even_on_resume(claude, model, home, steps_before):
    (worker,) = team(claude, home, "worker")
    worker.turn("warm up")
    interrupted = Stall()
    model.on(QUESTION, *[LOOK] * steps_before, interrupted, session=worker.id)
    question = asked_from_a_terminal(home, "worker")
    reached(interrupted)
    if steps_before:
        seen(home, question)
    worker.escape()
    told = "unanswered" if steps_before else "paused"
    until(lambda: told in notes(home.delivery(question)), explain=worker.screen)
    before = len(worker.requests())
    review_later(worker.id, 61)
    worker.kill()
    worker = claude.resume(worker.id)
    review_later(worker.id, 61)
    stays(lambda: len(worker.requests()) == before, 3)
    assert REMINDER not in worker.turn("carry on").text


def test_a_second_kill_brings_no_second_reminder_and_the_asker_is_told(claude, model, home):
    (worker,) = team(claude, home, "worker")
    first, second = Stall(), Stall()
    model.on(QUESTION, LOOK, first, session=worker.id)
    model.on(REMINDER, LOOK, second, session=worker.id)
    asking = begin(home, "ask", "worker", QUESTION)
    for kill_point in (first, second):
        reached(kill_point)
        until(lambda: list(states(home).values()) == ["seen"])
        assert asking.poll() is None, asking.stdout.read()
        worker.kill()
        worker = claude.resume(worker.id)
    assert "unanswered" in notes(outcome(asking)["deliveries"][0])
    assert len(worker.requests()) == 4


def test_a_kill_just_after_a_scan_spends_no_reminder_on_the_dead_process(claude, model, home):
    (worker,) = team(claude, home, "worker")
    kill_point = Stall()
    model.on(QUESTION, LOOK, kill_point, session=worker.id)
    question = asked_from_a_terminal(home, "worker")
    reached(kill_point)
    seen(home, question)
    with closing(open_runtime()) as runtime:
        snapshot = presence.scan(runtime)
        worker.kill()
        delivering.update(runtime, snapshot, worker.id)
        assert notices.waiting(runtime, worker.id) == []
    claude.resume(worker.id).got(REMINDER)
