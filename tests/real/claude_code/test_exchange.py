"""Two real sessions write to each other."""

import re

from tests.rig.model import Call
from tests.rig.scripts import blocking_tool, message_ids, reply_with, seen


def converse(claude, model, home, question):
    alice, bob = claude.start("--name", "alice"), claude.start("--name", "bob")
    model.on("ask bob", Call("send", to="bob", text=question), session=alice.id)
    model.on(question[-20:], reply_with("it is 8443"), session=bob.id)
    return alice, bob


def assert_both_seen(home, alice, bob, question):
    (asked,) = message_ids(bob.got(question).fresh)
    answer = alice.got("it is 8443").fresh
    assert f"in answer to {asked}" in answer
    assert re.search(rf"from bob\.\S+ \(session {bob.id}\)", answer)
    assert seen(home, asked)["evidence"] == "transcript"
    assert seen(home, message_ids(answer)[0])["to"]["id"] == alice.id


def test_the_exchange_still_runs_after_both_have_been_to_the_background(claude, model, home):
    api, web = claude.start("--name", "api"), claude.start("--name", "web")
    for port in (8443, 9443):
        model.on(prompt := f"ask api, round {port}", Call("send", to="api", text=f"Port {port}?"))
        model.on(f"Port {port}?", reply_with(f"It is {port}"), session=api.id)
        web.turn(prompt)
        web.got(f"It is {port}")
        assert home.text("send", "api", "The schema changed", "--wait", 60).startswith("seen")
        for window in (api, web) if port == 8443 else ():
            window.wait_idle()
            window.leave_and_come_back()
    assert len([s for s in home.json("who")["sessions"] if s["client"] == "claude-code"]) == 2


def test_an_idle_session_wakes_and_its_reply_comes_back(claude, model, home):
    question = "Which port?\n  `code`, <b>, ünï 語 and /help stay as they are"
    alice, bob = converse(claude, model, home, question)
    alice.turn("ask bob")
    assert_both_seen(home, alice, bob, question)
    assert re.search(r"(queued|offered) m\w+ (for|to) bob\.", alice.requests()[-1].text)


def test_a_session_inside_a_tool_call_gets_it_at_the_next_step(claude, model, home):
    question = "Which port does the gateway use?"
    alice, bob = converse(claude, model, home, question)
    with blocking_tool(home, model, bob):
        alice.turn("ask bob")
        bob.wait_recorded(question)
        assert not model.answered_with(bob.id, question)
    assert_both_seen(home, alice, bob, question)


def test_a_body_of_256_kib_arrives_whole(claude, model, home):
    question = "".join(f"line {number:010}\n" for number in range(16_384))[:-1] + "?"
    assert len(question.encode()) == 256 * 1024
    alice, bob = converse(claude, model, home, question)
    alice.turn("ask bob")
    assert_both_seen(home, alice, bob, question)
