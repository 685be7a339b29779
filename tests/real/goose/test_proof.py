"""Receipts, where the order of Goose's rows misleads, and where it rewrites or discards them."""

import json
import re

import pytest

from tests.rig.audit import text_given
from tests.rig.model import Call, Fail, Say, Stall
from tests.rig.scripts import blocking_tool, listed, notes, query, seen, send
from tests.rig.waiting import until
from tests.rig.wires import anthropic, openai_chat


@pytest.fixture
def window(goose):
    window = goose.start("--name", "api")
    window.turn("hello")
    return window


def _chat_parts(request, steps, stream):
    parts = [[json.loads(line[6:]) for line in list(stream(request, s))[:2]] for s in steps]
    for index, (chunk, _) in enumerate(parts):
        for call in chunk["choices"][0]["delta"].get("tool_calls", []):
            call["index"] = index
    for chunk in [*(chunk for chunk, _ in parts), parts[0][1]]:
        yield f"data: {json.dumps(chunk | {'id': parts[0][0]['id']})}\n\n"
    yield "data: [DONE]\n\n"


def _messages_parts(request, steps, stream):
    parts = [list(stream(request, step)) for step in steps]
    yield parts[0][0]
    for index, events in enumerate(parts):
        yield from (event.replace('"index": 0', f'"index": {index}') for event in events[1:4])
    yield from parts[0][4:]


def _chat_parts_without_id(request, steps, stream):
    return (
        re.sub('"id": "chatcmpl-\\w+", ', "", line) for line in _chat_parts(request, steps, stream)
    )


_PROVIDERS = {
    "chat completions": ("openai", openai_chat, _chat_parts),
    "no response ids": ("openai", openai_chat, _chat_parts_without_id),
    "messages": ("anthropic", anthropic, _messages_parts),
}


@pytest.fixture(params=_PROVIDERS.values(), ids=_PROVIDERS)
def provider(request, monkeypatch, model):
    """The variables that choose a provider, at which a list of steps is one response."""
    name, wire, join = request.param
    stream, parse = wire.stream, wire.parse

    def parse_with_gooses_id(headers, body):
        parsed = parse(headers, body)
        parsed.session_id = headers["agent-session-id"]
        return parsed

    monkeypatch.setattr(wire, "parse", parse_with_gooses_id)
    monkeypatch.setattr(
        wire,
        "stream",
        lambda r, step: join(r, step if type(step) is list else [step], stream),
    )
    return {"GOOSE_PROVIDER": name, "ANTHROPIC_HOST": model.url, "ANTHROPIC_API_KEY": "x"}


def test_the_rest_of_the_response_that_called_inbox_proves_nothing(goose, home, model, provider):
    window = goose.start("--name", "api", env=provider)
    stall = Stall(then=Say())
    model.on("look", [Call("inbox"), goose.shell("true"), Say("trailing")], stall)
    until(lambda: listed(home, window.address))
    message = send(home, "api", "between two rows")
    window.submit("look")
    until(stall.reached.is_set, explain=window.screen)
    (later_rows,) = goose.sql(
        "SELECT count(*) FROM messages WHERE instr(metadata_json, 'inference') AND id > "
        "(SELECT id FROM messages WHERE instr(content_json, 'between two rows'))"
    )[0]
    assert later_rows >= 1
    assert home.delivery(message)["state"] == "offered"
    stall.release.set()
    seen(home, message)


@pytest.mark.parametrize("provider", [_PROVIDERS["chat completions"]], indirect=True)
def test_an_inbox_result_that_ctrl_c_discards_is_offered_again(goose, home, model, provider):
    window = goose.start("--name", "other", env=provider)
    model.on("look", [Call("inbox"), goose.shell("sleep 600")])
    until(lambda: listed(home, window.address))
    message = send(home, "other", "never written down")
    window.submit("look")
    until(lambda: home.delivery(message)["state"] == "offered")
    window.escape()
    window.submit("again")
    seen(home, message)
    assert "a repeat of an offer that was lost" in window.got("never written down").text


def leave_unanswered(window, home, model, text):
    stall = Stall()
    model.on(text, stall)
    message = send(home, "api", text)
    window.submit("carry on")
    until(stall.reached.is_set, explain=window.screen)
    window.escape()
    window.wait_idle()
    assert home.delivery(message)["state"] == "offered"
    return message


@pytest.mark.parametrize("command", ["/clear", "/compact"])
def test_mail_that_leaves_the_context_unanswered_is_offered_again(window, home, model, command):
    message = leave_unanswered(window, home, model, "rotate the key")
    if command == "/compact":
        window.compact()
    else:
        window.submit(command)
        window.terminal.wait_for("context cleared")
    assert home.delivery(message)["state"] == "queued"
    assert "rotate the key" not in window.turn("go on").text
    seen(home, message)


def test_pages_start_over_when_the_first_is_cleared_away(window, home, model):
    body = "".join(f"line {number:06}\n" for number in range(4000))
    message = home.json("send", "api", "-", stdin=body)["id"]
    stall = Stall()
    model.on("look", Call("inbox"), Call("whoami"), stall)
    window.submit("look")
    until(stall.reached.is_set, explain=window.screen)
    window.escape()
    window.submit("/clear")
    window.terminal.wait_for("context cleared")
    window.submit("go on")
    seen(home, message)
    assert body in window.requests()[-1].text


def test_the_ninth_message_of_one_turn_waits_for_the_next(window, home, model):
    sent = [send(home, "api", "number 0")]

    def send_another(_):
        sent.append(send(home, "api", f"number {len(sent)}"))
        return Say()

    model.on("number ", send_another, times=8)
    window.submit("go")
    until(lambda: len(sent) == 9)
    window.wait_idle()
    assert [home.delivery(each)["state"] for each in sent] == ["seen"] * 8 + ["queued"]
    window.submit("more")
    assert [event["state"] for event in seen(home, sent[8])["events"]].count("offered") == 1


def test_a_block_that_goose_discards_is_offered_again(goose, home, model):
    window = goose.start("--name", "api", env={"GOOSE_STOP_HOOK_BLOCK_CAP": "1"})
    window.turn("hello")
    sent = [send(home, "api", "the first")]
    model.on("the first", lambda _: sent.append(send(home, "api", "the second")) or Say())
    window.turn("go")
    assert not model.answered_with(window.id, "the second")
    assert home.delivery(sent[1])["state"] != "seen"
    window.submit("more")
    seen(home, sent[1])


def test_the_largest_body_goes_in_one_piece(window, home, model):
    body = "".join(f'"line"\\ {number:07}\n' for number in range(16_384))
    assert len(body) == 256 * 1024
    message = home.json("send", "api", "-", stdin=body)["id"]
    window.submit("go")
    seen(home, message)
    assert body in window.requests()[-1].text


def test_what_the_shell_cuts_comes_whole_at_the_end_of_the_turn(goose, window, home, model):
    body = "".join(f"{number}\n" for number in range(4000))
    message = home.json("send", "api", "-", stdin=body)["id"]
    model.on("look", goose.shell("peerpost inbox"))
    window.submit("look")
    seen(home, message)
    assert text_given(model, window.address, message) == body


def test_accents_that_goose_composes_are_still_proven(window, home):
    message = send(home, "api", "cafe\N{COMBINING ACUTE ACCENT}.txt")
    window.submit("go")
    seen(home, message)
    window.got("caf\N{LATIN SMALL LETTER E WITH ACUTE}.txt")


def test_text_from_which_goose_strips_characters_is_given_once_and_not_seen(window, home):
    message = send(home, "api", "hidden \U000e0041 tag")
    window.turn("go")
    assert window.turn("more").text.count("hidden  tag") == 1
    delivery = home.delivery(message)
    assert delivery["state"] == "offered"
    assert "proof-unavailable" in notes(delivery)


@pytest.mark.parametrize("steps", [[Say()], [Call("inbox")]], ids=["stop hook", "inbox"])
def test_the_response_of_a_second_process_proves_nothing(goose, window, home, model, steps):
    twin, stall = goose.resume(window.id), Stall()
    with blocking_tool(home, model, twin):
        message = send(home, "api", "for one of the two")
        model.on("quick one", *steps, stall)
        window.submit("quick one")
        until(stall.reached.is_set, explain=window.screen)
    twin.wait_idle()
    assert not model.answered_with(window.id, "for one of the two")
    assert home.delivery(message)["state"] == "offered"

    window.escape()
    assert window.turn("again").text.count("for one of the two") == 1
    seen(home, message)


def test_mail_outlives_a_compaction_in_the_middle_of_its_turn(window, home, model):
    """Goose compacts by itself when the provider says that the request is too long."""
    model.on("rotate the key", Fail(413))
    message = send(home, "api", "rotate the key")
    window.submit("carry on")
    seen(home, message)
    window.wait_idle()
    request = window.turn("and now")
    assert "A summary" in request.text
    assert request.text.count("rotate the key") == 1


def test_its_edits_are_on_record_for_other_sessions_warnings(window, home, model):
    model.on("write it", Call("write", path="notes.txt", content="one"))
    window.turn("write it")
    edits = query(home, "SELECT path, session FROM edits")
    assert edits == [(str(home.project / "notes.txt"), window.address)]


def test_a_worker_that_waits_in_inbox_needs_no_person(window, home, model):
    model.on("stand by", Call("inbox", wait=60))
    window.submit("stand by")
    until(lambda: any("stand by" in request.text for request in window.requests()))
    assert listed(home, window.address)["activity"] is None
    seen(home, send(home, "api", "your task"))
    until(lambda: listed(home, window.address)["activity"] == "idle")
