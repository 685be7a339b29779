"""What a session is told about the others: the brief, collisions, and the client's own tools."""

import json
import re

from tests.rig import fixtures
from tests.rig.model import Call, Say
from tests.rig.scripts import blocking_tool, listed, message_ids, seen, send
from tests.rig.waiting import stays, until


def brief_in(request):
    """What the last start hook told, and the notice that completed it."""
    first, _, after = request.text.rpartition("peerpost: you are")[2].partition("\n")
    rest = re.findall(r"peerpost notice: (.*) \[peerpost/", after)
    return f"you are{first} {rest[-1] if rest else ''}".strip()


def test_the_roster_agrees_with_the_clients_own(claude, model, home):
    windows = [claude.start("--name", "one"), claude.start(), claude.start()]
    windows[2].kill()
    with blocking_tool(home, model, windows[1]):
        theirs = json.loads(claude.run("agents", "--json"))
        ours = home.json("who")["sessions"]
    assert len(theirs) == 2
    assert {(s["id"], s["display_name"], s["cwd"], s["activity"]) for s in ours} == {
        (s["sessionId"], s["name"], s["cwd"], s["status"]) for s in theirs
    }


def test_the_brief_comes_at_start_resume_and_compaction_and_wakes_nobody(claude, model, home):
    fixtures.repository(home, home.project)
    fixtures.git(home, home.project, "worktree", "add", "../side")
    claude.trust(home.project)
    for number in range(30):
        fixtures.running(home, f"worker-{number}-" + "x" * 50, cwd=home.base / "side")
    fixtures.running(home, "far-away", cwd=home.folder("elsewhere"))
    neighbour = claude.start("--name", "neighbour")
    window = claude.start("--name", "newcomer")
    stays(lambda: not model.log, 1)
    brief = brief_in(window.turn("hello"))
    assert len("peerpost: " + brief) <= 600
    assert brief.startswith(f"you are {listed(home, window.id)['nickname']} (session {window.id})")
    assert "this checkout is shared with 1 other session (neighbour." in brief
    assert "Elsewhere in this repository: 30 sessions" in brief

    window.kill()
    question = home.json("ask", "newcomer", "secret question", "--wait", 0, "--quiet", status=4)[
        "id"
    ]
    window = claude.resume(window.id)
    brief = brief_in(window.turn("back again"))
    assert "1 message (terminal." in brief
    assert "secret" not in brief
    seen(home, question)
    window.submit("/compact")
    window.wait_recorded("compact_boundary")
    window.wait_idle()
    model.on("after compaction", Call("inbox", all=True))
    request = window.turn("after compaction")
    assert f"Awaiting your answer: 1 ({question} from terminal." in brief_in(request)
    assert "secret question" in window.got("Seen before").fresh
    assert not neighbour.requests()


def test_an_edit_of_a_file_that_another_just_edited_is_warned_of_once(claude, model, home):
    first, second = claude.start("--name", "first"), claude.start("--name", "second")
    shared, own = home.project / "shared.txt", home.project / "own.txt"
    model.on("write it", Call("Write", file_path=str(shared), content="a"), Say("written"))
    first.submit("write it")
    first.terminal.wait_for("written")
    model.on(
        "change it",
        Call("Write", file_path=str(own), content="x"),
        Call("Read", file_path=str(shared)),
        Call("Edit", file_path=str(shared), old_string="a", new_string="b"),
        Call("Edit", file_path=str(shared), old_string="b", new_string="c"),
        Say("changed twice"),
    )
    second.submit("change it")
    second.terminal.wait_for("changed twice")
    text = second.requests()[-1].text
    assert text.count("was just edited") == 1
    assert "shared.txt was just edited by another running session: first." in text
    assert shared.read_text() == "c"

    second.kill()
    model.on(
        "once more",
        Call("Read", file_path=str(shared)),
        Call("Edit", file_path=str(shared), old_string="c", new_string="d"),
        Say("no company"),
    )
    first.submit("once more")
    first.terminal.wait_for("no company")
    assert "was just edited" not in first.requests()[-1].text


def native_send(model, window, to, text):
    """The model calls SendMessage; gives what it was told."""
    load = Call("ToolSearch", query="select:SendMessage")
    model.on(
        f"pass on {text}",
        load,
        Call("SendMessage", to=to, message=text, summary="note"),
        Say(f"tried {text}"),
    )
    window.submit(f"pass on {text}")
    window.terminal.wait_for(f"tried {text}")
    window.wait_idle()
    return window.requests()[-1].fresh


def test_send_message_is_taken_over_only_where_the_client_would_fail(claude, model, home):
    alice, bob = claude.start("--name", "alice"), claude.start("--name", "bob")
    twins = [fixtures.running(home, nameSource="derived", name="shop-dd") for _ in range(2)]

    told = native_send(model, alice, "shop-dd", "lost-1")
    assert "nothing was sent" in told
    assert all(listed(home, twin.id)["handle"] in told for twin in twins)

    for number, address in enumerate((bob.id, listed(home, bob.id)["nickname"])):
        assert "do not send it again" in native_send(model, alice, address, f"carried-{number}")
        seen(home, message_ids(bob.got(f"carried-{number}").fresh)[0])

    assert "peerpost" not in native_send(model, alice, "bob", "plain-1")
    assert not message_ids(bob.got("plain-1").fresh)

    question = send(home, "alice", "answer me")
    origin = alice.got("answer me").fresh.partition('from="')[2].partition('"')[0]
    alice.wait_idle()
    native_send(model, alice, origin, "answer-1")
    (answer,) = home.json("inbox")["messages"]
    assert (answer["body"], answer["reply_to"]) == ("answer-1", question)


def test_send_message_to_a_subagent_is_left_alone(claude, model, home):
    alice = claude.start("--name", "alice")
    home.text("--as", "scout", "whoami")
    model.on(
        "delegate",
        Call("Agent", description="look", prompt="subagent task", name="scout"),
        Say("delegated"),
    )
    alice.submit("delegate")
    until(lambda: any(request.subagent and request.answered for request in model.log))
    alice.terminal.wait_for("delegated")
    alice.wait_idle()
    native_send(model, alice, "scout", "inner-1")
    until(lambda: any(request.subagent and "inner-1" in request.text for request in model.log))
    assert home.json("--as", "scout", "inbox")["messages"] == []


def test_a_native_message_that_a_kill_lost_is_given_back_once(claude, model, home):
    alice, bob = claude.start("--name", "alice"), claude.start("--name", "bob")
    native_send(model, alice, "bob", "arrived-1")
    bob.got("arrived-1")
    bob.wait_idle()
    with blocking_tool(home, model, bob):
        native_send(model, alice, "bob", "dropped-1")
        bob.wait_recorded("dropped-1")
        bob.kill()
    bob = claude.resume(bob.id)
    (event,) = until(lambda: home.json("log")["events"])
    bob.turn("what did I miss")
    seen(home, event["id"])
    text = bob.turn("anything else").text
    assert "alice sent this through the client's own channel" in text
    assert (text.count("dropped-1"), text.count("arrived-1")) == (1, 1)


def test_show_gives_the_last_turns(claude, model, home):
    window = claude.start("--name", "bob")
    model.on("first question", Say("first answer"))
    window.turn("first question")
    seen(home, send(home, "bob", "a peer speaks"))
    turns = home.json("show", "bob", "--turns", 4)["turns"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "peer", "assistant"]
    assert turns[1]["text"] == "first answer"
    assert "a peer speaks" in turns[2]["text"]
    assert home.json("doctor")["ok"]
