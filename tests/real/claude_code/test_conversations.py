"""A conversation keeps its address through every move, copy and new id."""

import os
import re
import shutil
import signal

import pytest

from tests.rig import fixtures
from tests.rig.clients.claude_code import ClaudeCode, Window
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import (
    blocking_tool,
    listed,
    notes,
    own_command,
    query,
    reply_with,
    seen,
    send,
)
from tests.rig.terminal import Terminal
from tests.rig.waiting import stays, until


def agents(home, *flags):
    return [s for s in home.json("who", *flags)["sessions"] if s["client"] != "mailbox"]


def paste(client, home, why):
    """Run the command of a roster row in a shell, from the home folder."""
    command = ["bash", "-c", own_command(home, why)]
    window = Window(client, Terminal(home, command, env=home.env, cwd=home.path))
    client.windows.append(window)
    return window


@pytest.mark.parametrize("move", ["left", "bg"])
def test_all_that_belongs_to_a_conversation_follows_it_to_the_background(claude, model, home, move):
    window = claude.start("--name", "api")
    window.turn("hello")
    before, first_id = listed(home, window.id), window.id
    home.text("group", "add", "team", "api")
    home.text("--as", "spam", "whoami")
    home.text("policy", "refuse", "--session", "api", "--from", "spam")
    question = home.json("ask", "api", "which port?", "--quiet", "--wait", 0, status=4)["id"]
    model.on("which port?", reply_with("8443"))

    if move == "left":
        window.leave_and_come_back()
    else:
        window = claude.attach(window.send_to_background())

    (row,) = agents(home, "--all")
    assert window.id != first_id
    assert (row["id"], row["continued_as"], row["processes"]) == (first_id, window.id, 1)
    assert (row["handle"], row["nickname"]) == (before["handle"], before["nickname"])
    window.turn("go on")
    assert "continued" in notes(seen(home, question))
    (answer,) = home.json("inbox", "--wait", 60)["messages"]
    assert (answer["body"], answer["from"]["id"]) == ("8443", first_id)
    for number, address in enumerate(
        [row["nickname"], row["handle"], first_id, window.id, "+team"]
    ):
        delivery = seen(home, send(home, address, f"letter {number}", "--wake"))
        assert ("continued" in notes(delivery)) == (address == first_id)
        window.got(f"letter {number}")
    assert home.refusal("--as", "spam", "send", "api", "hi")["code"] == "not-allowed"
    assert [row["reach"] for row in agents(home, "--all")] == ["wake"]
    assert len(home.json("search", "hello")["hits"]) == 1

    window.wait_idle()
    window.submit("/clear")
    window.follow()
    until(lambda: listed(home, window.id)["nickname"])
    seen(home, send(home, "api", "after the clearing"))
    window.got("after the clearing")
    assert [row["id"] for row in agents(home)] == [window.id]


def test_mail_in_flight_during_the_move_arrives_once(claude, model, home):
    window = claude.start("--name", "api")
    with blocking_tool(home, model, window):
        message_id = send(home, "api", "in flight")
        until(lambda: home.delivery(message_id)["state"] == "offered")
        window.terminal.press("Left")
        window.terminal.wait_for("Backgrounding")
    seen(home, message_id)
    seen(home, send(home, "api", "afterwards"))
    assert model.log[-1].session_id != window.id
    assert max(request.text.count("in flight") for request in model.log) == 1


def test_a_session_that_is_moved_before_its_first_prompt_keeps_its_name(claude, home):
    window = claude.start("--name", "api")
    window.leave_and_come_back()
    seen(home, send(home, "api", "first words"))
    window.got("first words")
    assert len(agents(home, "--all")) == 1


def test_a_move_that_peerpost_did_not_witness_is_found_afterwards(bare_claude, home):
    window = bare_claude.start("--name", "api")
    window.turn("hello")
    moved = bare_claude.attach(window.send_to_background())
    moved.turn("go on")
    seen(home, send(home, window.id, "by the old id"))
    moved.got("by the old id")
    (row,) = agents(home, "--all")
    assert (row["id"], row["nickname"].partition(".")[0]) == (window.id, "api")


def test_the_old_id_opened_again_takes_no_mail_while_the_new_one_runs(claude, home):
    window = claude.start("--name", "api")
    window.turn("hello")
    moved = claude.attach(job := window.send_to_background())
    old = claude.resume(window.id)
    seen(home, send(home, "api", "for the latest"))
    moved.got("for the latest")
    assert [row["processes"] for row in agents(home)] == [2]
    assert len(old.requests()) == 1

    claude.run("stop", job)
    until(lambda: listed(home, window.id)["processes"] == 1)
    seen(home, send(home, "api", "for what is left"))
    old.got("for what is left")


def test_background_sessions_are_named_and_listed_and_their_copies_take_no_name(claude, home):
    job = claude.start_in_background("--name", "w1")
    seen(home, send(home, "w1", "hello", "--wait", 60))
    (first,) = agents(home)
    assert (first["nickname"].partition(".")[0], first["surface"]) == ("w1", "background")

    claude.start_in_background("--resume", first["id"])
    until(lambda: [row["reach"] for row in agents(home)] == ["wake", "wake"])
    claude.run("stop", job)
    stopped = until(
        lambda: (row := listed(home, first["id"], "--all"))["state"] == "stopped" and row
    )
    assert [row["nickname"] for row in agents(home)] == [None]
    assert f"claude attach {job}" in own_command(home, stopped["why"])

    (home.project / ".mcp.json").write_text('{"mcpServers": {"new": {"command": "true"}}}')
    blocked = claude.start_in_background("--name", "w2")
    until(lambda: home.json("show", "w2")["activity"] == "needs-person")
    (delivery,) = home.json("send", "w2", "when you can")["deliveries"]
    assert delivery["to"]["reach"] == "none"
    assert f"claude attach {blocked}" in notes(delivery)["unreachable"]


def test_fork_makes_a_new_session_and_cd_and_a_rewind_do_not(claude, home):
    window = claude.start("--name", "api")
    window.turn("hello")
    window.submit("/fork")
    until(lambda: [row["reach"] for row in agents(home)] == ["wake", "wake"])
    assert [row["id"] for row in agents(home) if row["nickname"]] == [window.id]

    claude.trust(other := home.folder("other"))
    window.submit(f"/cd {other}")
    until(lambda: listed(home, window.id)["cwd"] == str(other))
    window.turn("to be taken back")
    window.submit("/rewind")
    for shown, keys in (("Rewind", ["Up", "Enter"]), ("Restore conversation", ["Enter"])):
        window.terminal.wait_for(shown)
        window.terminal.press(*keys)
    window.terminal.wait_for("❯\N{NO-BREAK SPACE}to be taken back")
    seen(home, send(home, "api", "after all that"))
    assert "to be taken back" not in window.got("after all that").text


@pytest.mark.parametrize("copy", [".claude.bak", ".claude-a"])
def test_a_copy_of_the_config_root_changes_nothing(home, model, copy):
    claude = ClaudeCode(home, model, ".claude" if copy == ".claude.bak" else ".claude-b")
    home.text("install", "claude-code", env=claude.env)
    window = claude.start("--name", "api")
    window.turn("hello")
    old_id = window.id
    waiting = send(home, "api", "for the old one", "--quiet")
    shutil.copytree(claude.root, home.path / copy, copy_function=shutil.copy)
    assert [row["processes"] for row in agents(home)] == [1]

    window.submit("/clear")
    window.follow()
    model.on("who am I", Call("whoami"), Call("inbox"), Say("done"))
    window.submit("who am I")
    assert f"session id {window.id}" in window.got("No mail waits").text
    assert [row["id"] for row in agents(home)] == [window.id]
    assert len(home.json("search", "hello")["hits"]) == 1
    assert copy not in listed(home, old_id, "--all")["why"]

    claude.resume(old_id).turn("back again")
    seen(home, waiting)
    claude.close()


def about_to_clear(claude, model):
    """A window whose next step, once released, opens the dialog that can clear its context."""
    claude.configure(showClearContextOnPlanAccept=True)
    window = claude.start("--name", "api", "--permission-mode", "plan")

    def write_plan(request):
        return Call(
            "Write", file_path=re.search(r"/\S+/plans/\S+\.md", request.text)[0], content="A"
        )

    model.on("plan it", write_plan, gate := Stall(then=Call("ExitPlanMode")))
    window.submit("plan it")
    until(gate.reached.is_set)
    return window, gate.release


def accept_and_clear(window):
    """A new dialog ignores keys for its first moments."""
    until(lambda: "clear context" not in window.screen() or window.terminal.press("Enter"))
    window.follow()
    window.got("Implement the following plan")
    window.wait_idle()


def test_mail_that_comes_at_a_dialog_stays_behind_a_clearing_and_says_so(claude, model, home):
    window, release = about_to_clear(claude, model)
    old_id = window.id
    release.set()
    window.terminal.wait_for("clear context")
    until(lambda: listed(home, old_id)["activity"] == "needs-person")
    late = send(home, "api", "during the dialog")
    stays(lambda: home.delivery(late)["state"] == "queued", 1.5)
    accept_and_clear(window)

    until(lambda: "cleared" in notes(home.delivery(late)))
    assert home.delivery(late)["to"]["id"] == old_id
    assert not model.answered_with(window.id, "during the dialog")


def test_the_receipt_follows_mail_that_the_client_had_queued_at_a_clearing(claude, model, home):
    window, release = about_to_clear(claude, model)
    old_id, early = window.id, send(home, "api", "before the dialog")
    until(lambda: home.delivery(early)["state"] == "offered")
    release.set()
    window.terminal.wait_for("clear context")
    until(lambda: listed(home, old_id)["activity"] == "needs-person")
    accept_and_clear(window)

    # The client runs its queue while it clears, so the mail can land on either side.
    has_crossed = "before the dialog" in window.turn("go on").text
    until(lambda: not query(home, "SELECT 1 FROM offers WHERE status IN ('sent', 'accepted')"))
    delivery = home.delivery(early)
    if has_crossed:
        assert delivery["to"]["id"] == window.id
    if delivery["to"]["id"] == old_id:
        assert delivery["state"] == "seen" or "cleared" in notes(delivery)
    else:
        assert "adopted" in notes(delivery)


def test_the_printed_resume_command_restores_folder_and_root(home, model):
    claude = ClaudeCode(home, model, ".claude-work")
    home.text("install", "claude-code", env=claude.env)
    fixtures.repository(home, home.project)
    side = home.base / "it's a $side"
    fixtures.git(home, home.project, "worktree", "add", "-b", "side", side)
    claude.trust(home.project)
    window = claude.start("--name", "api", cwd=side)
    window.turn("hello")
    window.kill()
    message_id = send(home, "api", "welcome back")

    paste(claude, home, listed(home, window.id, "--all")["why"])
    seen(home, message_id)
    assert [record["cwd"] for record in claude.records()] == [str(side)]

    os.kill(claude.records()[0]["pid"], signal.SIGKILL)
    shutil.rmtree(side)
    why = until(lambda: listed(home, window.id, "--all")["why"])
    assert ("is gone" in why, "--resume" in why) == (True, False)
    claude.close()
