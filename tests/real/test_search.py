"""What each real client writes is found straight afterwards, by whichever route it came."""

import os
from contextlib import closing

from tests.rig import fixtures
from tests.rig.clients.codex import Codex
from tests.rig.model import Call, Say, Stall
from tests.rig.scripts import blocking_tool, listed, seen, send
from tests.rig.transcripts import hits
from tests.rig.waiting import until

ROUTES = {
    "claude-code": {"socket", "hook", "bell", "inbox"},
    "codex": {"hook", "stop-hook", "inbox"},
    "pi": {"extension", "inbox"},
    "goose": {"stop-hook", "inbox"},
    "opencode": {"plugin", "inbox"},
}


def assert_found_once_as_seen(home, address, message_id, body):
    seen(home, message_id)
    (hit,) = hits(home, body.upper())
    assert (hit["session"]["id"], hit["message"]["id"]) == (address, message_id)
    assert [each["state"] for each in hit["message"]["deliveries"]] == ["seen"]
    return hit


def test_mail_is_found_by_whichever_route_it_came(client, home, model):
    window = client.start()
    window.turn("good morning")

    def write(route, *flags, markup="<b> &"):
        body = f'{route}: port "8443"\n  {markup} 語'
        return window.address, send(home, window.address, body, *flags), body

    idle = write("when idle")
    if not client.traits.wakes:
        window.submit("carry on")
    assert assert_found_once_as_seen(home, *idle)["role"] == "peer"
    window.wait_idle()

    quiet = write("with a prompt", "--quiet")
    window.turn("another prompt")
    assert_found_once_as_seen(home, *quiet)

    with blocking_tool(home, model, window):
        busy = write("when busy")
    assert_found_once_as_seen(home, *busy)
    window.wait_idle()

    stall = Stall(Say())
    model.on("think long", stall, session=window.id)
    window.submit("think long")
    until(stall.reached.is_set)
    late = write("as the turn ends", markup="")  # markup would keep it out of Codex's Stop hook
    stall.release.set()
    assert_found_once_as_seen(home, *late)
    window.wait_idle()

    fetched = []

    def fetch(_):
        fetched.extend(write("through inbox", "--quiet"))
        return Call("inbox")

    model.on("read your mail", fetch, session=window.id)
    window.turn("read your mail")
    assert assert_found_once_as_seen(home, *fetched)["role"] == "tool-result"

    if client.name == "claude-code":
        os.unlink(window.record()["messagingSocketPath"])
        assert_found_once_as_seen(home, *write("with no socket"))
        window.wait_idle()

    offers = [each for each in home.json("log")["events"] if each["state"] == "offered"]
    assert {each["detail"].removeprefix("by ") for each in offers} == ROUTES[client.name]
    window.compact()
    window.kill()
    assert_found_once_as_seen(home, *idle)
    assert home.json("search", "x")["coverage"]["unreadable"] == []


def test_what_people_models_tools_and_subagents_said_is_found(client, home, model):
    window = client.start()
    model.on("count the-llamas", Say("seven-llamas"))
    steps = [client.shell("echo tool-$((6*7))"), *client.delegate("count the-llamas")]
    model.on("typed-words", *steps, Say("model-words"), session=window.id)
    window.turn("typed-words")

    def roles(text):
        return [hit["role"] for hit in hits(home, text)]

    assert until(lambda: roles("model-words")) == ["assistant"]
    assert roles("typed-words") == ["user"]
    assert roles("$((6*7))") == ["tool-call"]
    assert roles("tool-42") == ["tool-result"]
    if client.name != "pi":  # which has no subagents of its own
        found = until(lambda: [hit for hit in hits(home, "seven-llamas") if hit["subagent"]])
        assert [(h["session"]["id"], h["role"]) for h in found] == [(window.address, "assistant")]
    assert not [hit for hit in hits(home, "e", "--limit", 1000) if hit["role"] == "unparsed"]


def test_a_model_finds_neither_its_own_query_nor_earlier_results(client, home, model):
    window = client.start()
    window.turn("remember the okapi")
    steps = [Call("search", text=text) for text in ("OKAPI", "OKAPI", "unicorn")]
    model.on("look it up", *steps, session=window.id)
    window.submit("look it up")
    given = window.got("No hits.").text
    assert given.count("remember the «okapi»") == given.count("»") == 2


def test_a_long_output_that_claude_code_saves_beside_the_transcript_is_found(claude, home, model):
    window = claude.start()
    filler = "head -c 60000 /dev/zero | tr '\\0' x"
    model.on("print much", claude.shell(f"{filler}; echo end-$((6*7))"), session=window.id)
    window.turn("print much")
    window.got("<persisted-output>")
    (hit,) = hits(home, "end-42")
    assert (hit["session"]["id"], hit["role"]) == (window.id, "tool-result")


def test_a_thread_that_codex_has_packed_is_shown_searched_and_gets_its_mail(home, model):
    with closing(Codex(home, model, daemon=False)) as codex:
        codex.install()
        window = codex.start()
        window.turn("remember the okapi")
        window.kill()
        assert listed(home, window.id, "--all")["reach"] == "on-resume"
        plain = codex.transcript(window.id)
        os.utime(plain, (0, 10**9))
        codex.configure(features={"local_thread_store_compression": True})
        codex.start()
        until(lambda: not plain.exists())

        assert listed(home, window.id, "--all")["reach"] == "on-resume"
        assert [hit["role"] for hit in hits(home, "okapi")] == ["user"]
        message_id = send(home, window.id, "while packed")
        assert home.delivery(message_id)["to"]["reach"] == "on-resume"
        assert home.json("show", window.id)["turns"][0]["text"] == "remember the okapi"

        resumed = codex.resume(window.id)
        assert "remember the okapi" in resumed.turn("carry on").text
        assert_found_once_as_seen(home, window.id, message_id, "while packed")
        resumed.wait_idle()
        seen(home, send(home, window.id, "with a doorbell"))
        turns = home.json("show", window.id, "--turns", 20)["turns"]
        said = [turn["text"] for turn in turns if turn["role"] == "user"]
        assert said == ["remember the okapi", "carry on"]
        assert len([turn for turn in turns if turn["role"] == "peer"]) == 2


def test_a_model_is_given_nothing_from_another_repository_even_after_a_move(claude, home, model):
    payroll = fixtures.repository(home, home.folder("payroll"))
    for repository in (payroll, fixtures.repository(home, home.project)):
        claude.trust(repository)
    other = claude.start()
    other.turn("good morning")
    other.submit(f"/cd {payroll}")
    other.terminal.wait_for("Moved to")
    other.turn("the TOKEN=hunter2")
    other.quit()
    assert listed(home, other.id, "--all")["cwd"] == str(payroll)
    claude.run("-p", "--resume", other.id, "--fork-session", "a fork in the shop")
    assert len(hits(home, "TOKEN=")) == 2

    window = claude.start()
    shell = claude.shell(f"cd {payroll}; peerpost search TOKEN=; peerpost --as x show {other.id}")
    steps = [Call("search", text="TOKEN="), Call("show", address=other.id), shell]
    model.on("look around", *steps, session=window.id)
    window.submit("look around")
    given = until(lambda: [r for r in window.requests() if r.text.count("Its turns are left") == 2])
    assert given[-1].text.count("No hits.") == 2
    assert not [request for request in window.requests() if "hunter2" in request.text]
