"""What becomes of a thread when its window moves it, leaves it or closes."""

import pytest

from peerpost.actions.calls import open_runtime
from peerpost.clients.protocol import Depth
from tests.rig import fixtures
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import listed, notes, seen, send
from tests.rig.waiting import until


def named(codex, home):
    window = codex.start()
    window.turn("good morning")
    home.text("name", "api", "--session", window.id)
    return window


def choose(window, command, dialog, *keys):
    """Run a command whose dialog opens another thread, and follow it there."""
    window.submit(command)
    window.terminal.wait_for(dialog)
    window.terminal.press(*keys, "Enter")
    window.follow()
    window.terminal.wait_for("Working directory changed")


@pytest.mark.parametrize("daemon", [True, False], ids=["daemon", "no-daemon"])
def test_cd_moves_the_conversation_to_a_new_thread(codex, home, model, daemon):
    codex.daemon = daemon
    codex.trust(other := home.folder("other"))
    window = named(codex, home)
    first, waiting = window.id, send(home, "api", "from before the move", "--quiet")

    window.switch_with(f"/cd {other}")
    row = until(lambda: (row := listed(home, first))["continued_as"] == window.id and row)
    assert (row["cwd"], row["reach"], listed(home, window.id)) == (str(other), "wake", None)
    model.on("who are you", Call("whoami"))
    window.turn("who are you")
    window.got(f"session id {first}")
    assert "continued" in notes(seen(home, waiting))
    if daemon:
        seen(home, send(home, "api", "after the move"))
        assert not model.answered_with(first, "after the move")


def test_the_thread_from_before_a_move_takes_no_mail_while_the_later_one_runs(codex, home):
    codex.trust(other := home.folder("other"))
    window = named(codex, home)
    first = window.id
    window.switch_with(f"/cd {other}")
    until(lambda: listed(home, first)["continued_as"])

    waiting = send(home, "api", "for the latest", "--quiet")
    assert "for the latest" not in codex.resume(first).turn("an old branch").text
    assert "for the latest" in window.turn("the trunk").text
    seen(home, waiting)


def test_a_worktree_continues_the_conversation_and_a_fork_into_one_does_not(codex, home):
    fixtures.repository(home, home.project)
    codex.trust(other := home.folder("other"))
    window = codex.start(cwd=other)
    home.text("name", "api", "--session", first := window.id)
    window.switch_with(f"/cd {home.project}")  # before its first turn
    seen(home, send(home, "api", "first words"))
    window.got("first words")
    window.wait_idle()

    choose(window, "/worktree", "Continue current conversation")
    row = until(lambda: (row := listed(home, first))["continued_as"] == window.id and row)
    assert "/worktrees/" in row["cwd"]

    waiting = send(home, "api", "for the parent alone", "--quiet")
    choose(window, "/fork", "Create new Git worktree", "Down")
    assert "for the parent alone" not in window.turn("a branch of it").text
    assert listed(home, window.id)["nickname"] is None
    assert home.delivery(waiting)["to"]["id"] == first


@pytest.mark.parametrize("command", ["/new", "/fork"])
def test_a_thread_that_its_window_has_left_is_not_woken(codex, home, model, command):
    window = named(codex, home)
    left = window.id
    window.switch_with(command)
    until(lambda: listed(home, left)["reach"] == "next-turn")
    message_id = send(home, "api", "are you there")
    assert f"`/resume {left}`" in notes(home.delivery(message_id))["next-turn"]
    seen(home, send(home, window.id, "and you"))
    window.wait_idle()
    assert (len(model.requests(left)), listed(home, window.id)["nickname"]) == (1, None)

    later, window.id = window.id, left
    window.submit(f"/resume {left}")
    if command == "/fork":  # Codex does not load a fork's parent anew, so only a prompt tells
        until(lambda: "Fork created" not in window.screen())
        window.turn("back again")
    seen(home, message_id)
    assert [listed(home, each)["reach"] for each in (left, later)] == ["wake", "next-turn"]


def test_threads_that_run_beside_the_one_on_screen_do_not_displace_it(codex, home, model):
    window = named(codex, home)
    model.on("hand it on", Call("create_thread", prompt="a task of its own"))
    window.submit("hand it on")
    window.terminal.wait_for("Allow the codex_tui")
    until(lambda: len(codex.loaded()) == 2 or window.terminal.press("Enter"))
    window.wait_idle()
    window.submit("/side a question aside")
    until(lambda: any("a question aside" in request.fresh for request in model.log))
    until(lambda: [row["reach"] for row in home.json("who")["sessions"]] == ["wake"] * 3)
    seen(home, send(home, "api", "still on screen"))


def test_a_doorbell_that_outlasts_its_window_starts_no_turn(codex, home, model):
    window = named(codex, home)
    model.on("a long job", stall := Stall(then=Say()))
    window.submit("a long job")
    until(stall.reached.is_set)
    runtime = open_runtime()
    client = runtime.client("codex")
    (sighting,) = client.survey(Depth.LIVE).sightings
    route = client.routes.access(sighting, has_courier=True).routes[0]
    client.routes.carry(sighting, route, "", "boss")
    runtime.close()
    window.close()
    message_id = send(home, "api", "use <port> 8443")  # markup waits out the Stop hook

    stall.release.set()
    until(lambda: codex.transcript(window.id).read_text().count('"type":"task_complete"') == 3)
    assert (len(window.requests()), home.delivery(message_id)["state"]) == (2, "queued")
    codex.resume(window.id)
    seen(home, message_id)


def test_a_thread_in_a_second_window_is_woken_after_the_first_has_closed(codex, home):
    codex.configure(thread_unload_delay_secs=2)
    first = named(codex, home)
    second = codex.resume(first.id)
    second.terminal.wait_for("good morning")
    first.quit()
    seen(home, send(home, "api", "are you there"))
    second.wait_idle()
    assert listed(home, second.id)["reach"] == "wake"
