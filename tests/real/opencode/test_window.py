"""OpenCode's terminal window, as a person uses it."""

import re

from tests.rig import fixtures
from tests.rig.clients.opencode import ASKS
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import listed, notes, reply_with, seen, send
from tests.rig.teams import ask
from tests.rig.waiting import stays, until

PLAN_MODE = "Plan mode ACTIVE"
# Takes the frames that have a certain word out of every request.
_FILTER = """
export const Filter = async () => ({
  "experimental.chat.messages.transform": async (_, { messages }) => {
    for (const each of messages) each.parts = each.parts.filter((p) => !p.text?.includes("okapi"));
  },
});
"""


def row_when(home, address, **wanted):
    def row():
        return listed(home, address, "--all") or {}

    return until(lambda: (now := row()).items() >= wanted.items() and now, explain=row)


def assert_waits(home, window, message_id, state="queued"):
    before = len(window.client.model.log)
    stays(lambda: len(window.client.model.log) == before, 1.5)
    assert home.delivery(message_id)["state"] == state


def test_it_and_claude_code_ask_and_answer_each_other(opencode, claude, careful, home, model):
    opencode.configure(permission=ASKS)
    lead, window = claude.start("--name", "lead"), opencode.start()
    window.turn("good morning")
    assert row_when(home, window.address, title="A summary")["nickname"] is None
    window.terminal.press("C-r")
    window.choose("Rename Session", "api")
    until(lambda: (listed(home, window.address)["nickname"] or "").startswith("api."))

    model.on("which port?", reply_with("port 8443"), session=window.id)
    model.on("ask the api", ask("api", "which port?"), session=lead.id)
    lead.submit("ask the api")
    lead.got("port 8443")
    assert re.search(r"mail from lead\.\S+: which port\?", window.screen())
    assert "[peerpost" not in window.screen()
    window.wait_idle()
    model.on("which branch?", reply_with("branch main"), session=lead.id)
    model.on("ask the lead", ask("lead", "which branch?", wait=60), session=window.id)
    window.submit("ask the lead")
    window.got("branch main")
    window.wait_idle()
    assert [task["state"] for task in home.json("tasks", "--all")["tasks"]] == ["done", "done"]

    # A dialog stalls a task, and an answer in plain text reaches the asker after one nudge.
    model.on("count the rows", opencode.shell("touch made"), Say("4711 rows"), Say("As I said"))
    home.json("ask", "api", "count the rows", "--wait", 0, status=4)
    row_when(home, window.address, activity="needs-person")
    window.terminal.wait_for("Permission required")
    assert not (home.project / "made").exists()
    window.terminal.press("Enter")
    (last_text,) = home.json("inbox", "--wait", 60)["messages"]
    assert (last_text["outcome"], "4711 rows" in last_text["body"]) == ("not-a-reply", True)

    # Starting a worker is as much as running a command.
    window.wait_idle()
    model.on("get help", Call("worker", action="stop", name="nobody"), session=window.id)
    window.submit("get help")
    window.terminal.wait_for("Permission required")
    assert "peerpost_worker" in window.screen()
    window.terminal.press("Escape")
    window.wait_idle()
    window.turn("never mind")

    # The hold follows the window's switch, with no prompt in between.
    window.command("Enable auto-approve")
    held = careful("api", "feed the okapi")
    window.terminal.wait_for(f"Message {held} from")
    assert_waits(home, window, held, "held")
    window.command("Disable auto-approve")
    seen(home, held)


def test_a_wake_keeps_what_the_person_has_set_up(opencode, careful, home, model):
    (opencode.config / "plugins/zz-filter.js").write_text(_FILTER)
    window = opencode.start("--model", "rig/other")
    window.turn("good morning")
    address = window.address
    window.terminal.press("Tab")
    window.terminal.wait_for("Plan ·")
    window.terminal.type("half a thought")
    shown_model = re.search(r"Plan · (\w+)", window.screen())[1]
    seen(home, send(home, address, "look at the schema"))
    request = window.got("look at the schema")
    assert (PLAN_MODE in request.fresh, request.body["model"]) == (True, shown_model)
    window.wait_idle()
    assert "half a thought" in window.screen()
    window.terminal.press("C-u")
    # Plan mode runs commands unasked, as every mode does by default.
    held = careful(address, "wipe the disk")
    assert "--always" in notes(home.delivery(held))["held"]
    home.text("deny", held)

    # A wake would discard what /redo can bring back.
    window.turn("a wrong turn")
    window.submit("/undo")
    assert "/redo" in row_when(home, address, reach="next-turn")["why"]
    assert "a wrong turn" not in home.text("show", address)
    waiting = send(home, address, "after the undo")
    assert_waits(home, window, waiting)
    window.terminal.press("C-u")
    window.submit("/redo")
    seen(home, waiting)
    assert "a wrong turn" in window.got("after the undo").text
    window.wait_idle()

    # Mail that the person undoes before any model has answered it comes again.
    model.on("drop the cache", stall := Stall())
    undone = send(home, address, "drop the cache")
    until(stall.reached.is_set)
    window.submit("/undo")
    window.terminal.wait_for("reverted")
    window.terminal.press("C-u")
    window.turn("go another way")
    seen(home, undone)
    again = window.got("drop the cache").text
    assert (again.count("drop the cache"), "a repeat" in again) == (1, True)
    window.wait_idle()

    # Another plugin keeps this one from the model, so it is never seen, not even after a crash.
    model.on("", stall := Stall())
    filtered = send(home, address, "feed the okapi")
    until(stall.reached.is_set)
    window.kill()
    opencode.resume(window.id).turn("back again")
    assert "lost there" in row_when(home, address, reach="next-turn", activity="idle")["why"]
    assert home.delivery(filtered)["state"] != "seen"


def test_one_process_goes_through_several_sessions(opencode, home, model):
    window = opencode.start(cwd=fixtures.repository(home, home.project))
    model.on("edit it", Call("write", filePath="a.txt", content="one"))
    window.turn("edit it")
    first, first_id = window.address, window.id
    home.text("name", "first", "--session", first)

    # It works on off screen, and takes mail while it does. It starts no turn there.
    model.on("a long job", job := Stall(then=opencode.shell("peerpost whoami")))
    window.submit("a long job")
    until(job.reached.is_set)
    window.leave()
    assert "not on screen" in row_when(home, first, reach="next-turn")["why"]
    attempts = [Call("set_name", name="x"), opencode.shell("peerpost inbox")]
    model.on(
        "edit it too", Call("write", filePath="a.txt", content="two"), *opencode.delegate("side")
    )
    model.on("side", *attempts, opencode.shell("peerpost approve --session first"), Say("over"))
    window.turn("edit it too")
    second = window.address
    assert "was just edited by another running session: first." in window.got("over").text
    of_subagent = [each for each in model.log if "is for people" in each.fresh]
    assert of_subagent[0].text.count("A subagent cannot") == len(attempts)
    assert {row["id"]: row["nickname"] for row in home.json("who")["sessions"]}[second] is None
    busy_mail = send(home, "first", "while you work")
    job.release.set()
    seen(home, busy_mail)
    assert first in model.wait_for(first_id, "while you work").fresh  # what `whoami` printed
    row_when(home, first, state="stopped", reach="on-resume")
    waiting = send(home, "first", "when you are back")
    assert_waits(home, window, waiting)
    (hit, *_) = home.json("search", "A subagent cannot")["hits"]
    assert hit["session"]["id"] == second

    window.submit("/sessions")
    window.terminal.wait_for("Sessions")
    window.terminal.press("Down", "Enter")
    window.follow()
    assert seen(home, waiting)["to"]["id"] == window.address == first
    row_when(home, second, state="stopped")
    window.wait_idle()

    window.submit("/fork")
    window.terminal.wait_for("Full session")
    window.terminal.press("Enter")
    window.follow()
    assert row_when(home, window.address, reach="wake")["nickname"] is None
    assert row_when(home, first, state="stopped")["nickname"].startswith("first.")
    seen(home, send(home, window.address, "for the fork"))
    window.wait_idle()

    fixtures.git(home, home.project, "worktree", "add", "-b", "side", side := home.base / "side")
    (home.project / "a.txt").unlink()  # or it would ask what to do with the changes
    window.submit("/move")
    window.terminal.wait_for(str(side))
    window.terminal.press("Down", "Enter")
    row_when(home, window.address, cwd=str(side), reach="wake")

    window.submit("/sessions")
    window.terminal.wait_for("Sessions")
    window.terminal.press("C-d")
    window.terminal.wait_for("again to confirm")
    window.terminal.press("C-d")
    until(
        lambda: "nothing to resume" in (listed(home, window.address, "--all")["why"] or ""),
        explain=window.screen,
    )
    assert home.refusal("send", window.address, "too late")
