"""Watches and groups, used by the models of real Claude Code sessions."""

from tests.rig.model import Call
from tests.rig.scripts import blocking_tool, notes
from tests.rig.teams import begin, outcome, team, times_given, wait_until_waiting
from tests.rig.waiting import stays, until


def test_a_model_is_woken_once_for_each_watch_and_the_watched_one_spends_nothing(
    claude, model, home
):
    boss, worker = team(claude, home, "boss", "worker")

    def watch(step, prompt):
        model.on(prompt, step, session=boss.id)
        boss.turn(prompt)
        assert "Watching worker." in boss.requests()[-1].fresh

    with blocking_tool(home, model, worker):
        watch(Call("watch", address="worker", event="idle"), "tell me when it is done")
        stays(lambda: len(boss.requests()) == 2, 1.5)
    boss.got(" is idle")
    boss.wait_idle()

    watch(claude.shell("peerpost watch worker"), "tell me of any change")
    worker.kill()
    boss.got(" has stopped")
    boss.wait_idle()

    watch(Call("watch", address="worker", event="running"), "tell me when it is back")
    worker = claude.resume(worker.id)
    boss.got(" is running")
    boss.wait_idle()
    assert len(worker.requests()) == 2

    watch(Call("watch", address="worker", event="needs-person"), "tell me when it is stuck")
    model.on("fetch it", Call("WebSearch", query="anything"), session=worker.id)
    worker.submit("fetch it")
    boss.got(" needs its person")
    worker.escape()
    worker.wait_idle()
    stays(lambda: len(boss.requests()) == 12, 2)
    assert times_given(boss, "That watch has ended") == 4


def test_the_same_watch_set_again_wakes_it_again(claude, model, home):
    """The client drops a frame whose text is that of the one before."""
    boss, _ = team(claude, home, "boss", "worker")
    watch = Call("watch", address="worker", event="idle")
    model.on("keep watch", watch, session=boss.id)
    model.on(" is idle", watch, session=boss.id, times=2)
    boss.submit("keep watch")
    until(lambda: boss.requests() and times_given(boss, " is idle") == 3, explain=boss.screen)


def test_watches_and_groups_stay_with_the_window_through_a_clear(claude, model, home):
    boss, worker = team(claude, home, "boss", "worker")
    worker.turn("warm up")
    home.text("group", "add", "crew", "worker")
    model.on("keep watch", Call("watch", address="worker", event="stopped"), session=boss.id)
    boss.turn("keep watch")
    watching = begin(home, "watch", "worker", "--for", "stopped")
    wait_until_waiting(watching)
    worker.submit("/clear")
    worker.follow()
    stays(lambda: watching.poll() is None and len(boss.requests()) == 2, 3)
    assert home.json("group")["groups"][0]["members"][0]["id"] == worker.id
    worker.kill()
    assert outcome(watching)["session"]["id"] == worker.id
    boss.got(" has stopped")


def test_group_mail_wakes_nobody_without_wake(claude, model, home):
    boss, *workers = team(claude, home, "boss", "api", "web")
    model.on("tell all", Call("send", to="+repo", text="main is frozen"), session=boss.id)
    boss.turn("tell all")
    home.text("group", "add", "crew", "api", "web")
    receipt = home.json("ask", "+crew", "who has the lock?", "--wait", 0, status=4)
    assert [list(notes(each)) for each in receipt["deliveries"]] == [["quiet"]] * 2
    stays(lambda: not any(worker.requests() for worker in workers), 2)
    assert "main is frozen" in workers[0].turn("carry on").fresh
    assert not workers[1].requests()

    receipt = home.json("send", "+crew", "main is open", "--wake", "--wait", 60)
    assert [each["state"] for each in receipt["deliveries"]] == ["seen"] * 2
    assert "main is frozen" in workers[1].got("main is open").fresh
    assert times_given(boss, "main is open") == 0
