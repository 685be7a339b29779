"""Loops end and work goes on, with real Claude Code sessions."""

from contextlib import closing

import apsw
import pytest

from tests.rig.model import Call
from tests.rig.scripts import listed, notes, reply_with, seen, send
from tests.rig.teams import states, team, times_given
from tests.rig.waiting import stays, until


@pytest.mark.parametrize("names", [("ann", "bob"), ("ann", "bob", "cat")], ids=["pair", "ring"])
def test_a_courtesy_loop_ends_and_the_person_can_see_why(claude, model, home, names):
    windows = team(claude, home, *names)
    for window, following in zip(windows, [*names[1:], names[0]], strict=True):
        model.on("\nnoted\n", Call("send", to=following, text="noted"), session=window.id, times=50)
    model.on("say thanks", Call("send", to="bob", text="noted"), session=windows[0].id)
    windows[0].submit("say thanks")

    writer, reader = windows[16 % len(names)], windows[17 % len(names)]
    model.wait_for(writer.id, "with no work between them", explain=lambda: states(home))
    stays(lambda: len(states(home)) == 17, 2)
    assert list(states(home).values()) == ["seen"] * 16 + ["queued"]
    last = list(states(home))[-1][0]
    assert "loop" in notes(home.delivery(last))
    assert "a loop was ended" in listed(home, reader.id)["remarks"][0]
    assert "a loop was ended" in home.text("who")

    # Nothing was dropped, and a person's prompt starts the count again.
    assert last in reader.turn("where were we").fresh
    until(lambda: list(states(home).values())[16:18] == ["seen"] * 2)


def test_forty_rounds_with_work_in_each_turn_are_never_throttled(claude, model, home):
    ann, bob = team(claude, home, "ann", "bob")
    for number in range(40):
        work = claude.shell(f"echo {number} >> work.log")
        model.on(f"task {number}.", work, reply_with(f"result {number}."), session=bob.id)
        model.on(f"result {number}.", work, reply_with(f"task {number + 1}."), session=ann.id)
    model.on("begin now", Call("send", to="bob", text="task 0."), session=ann.id)
    ann.submit("begin now")
    for number in range(1, 41):
        bob.got(f"task {number}.")
    until(lambda: list(states(home).values()) == ["seen"] * 81)
    assert len((home.project / "work.log").read_text().split()) == 80
    for window in (ann, bob):
        assert times_given(window, "wakes nobody") + times_given(window, "next batch") == 0


def test_past_the_wake_cap_mail_is_batched_and_none_is_dropped(claude, model, home):
    (worker,) = team(claude, home, "worker")
    home.text("config", "wakes_per_minute", 2)
    for number in range(2):
        seen(home, send(home, "worker", f"alarm {number}", sender="ci"))
        worker.wait_idle()
    late = [send(home, "worker", f"alarm {number}", sender="ci") for number in range(2, 6)]
    assert "batched" in notes(home.delivery(late[-1]))
    stays(lambda: len(worker.requests()) == 2, 1)

    with closing(apsw.Connection(str(home.state / "store.db"))) as store:
        store.set_busy_timeout(10_000)
        store.execute("UPDATE wakes SET at = at - 60")  # the minute has passed
    until(lambda: len(worker.requests()) == 3)
    batch = worker.requests()[-1].fresh
    assert [batch.index(each) for each in late] == sorted(batch.index(each) for each in late)
    assert [seen(home, each)["state"] for each in late] == ["seen"] * 4


def test_the_cap_is_for_each_sender_and_capped_mail_joins_another_senders_wake(claude, model, home):
    (worker,) = team(claude, home, "worker")
    home.text("config", "wakes_per_minute", 1)
    seen(home, send(home, "worker", "first alarm", sender="ci"))
    worker.wait_idle()
    assert "batched" in notes(home.delivery(send(home, "worker", "second alarm", sender="ci")))
    send(home, "worker", "from a person")
    assert "second alarm" in worker.got("from a person").fresh
