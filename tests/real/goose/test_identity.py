"""Ids, names and the opening brief, with the real Goose."""

import json
import subprocess

from tests.rig.model import Call
from tests.rig.scripts import listed, notes, seen, send
from tests.rig.terminal import Terminal
from tests.rig.waiting import until


def remove(goose, own_id):
    command = f"goose session remove --session-id {own_id}; echo finished; sleep 600"
    env = goose.home.env | goose.env
    terminal = Terminal(goose.home, ["sh", "-c", command], env=env, cwd=goose.home.project)
    terminal.wait_for("delete")
    terminal.type("y")
    terminal.wait_for("finished")
    terminal.close()


def test_a_reused_id_inherits_no_mail_and_no_name(goose, home):
    first = goose.start("--name", "api")
    first.turn("hello")
    old = first.address
    first.quit()
    message = send(home, "api", "for the first one")
    remove(goose, first.id)

    second = goose.start()
    assert second.id == first.id
    assert second.address != old
    second.turn("anything for me?")
    assert "for the first one" not in second.turn("sure?").text
    assert listed(home, second.address)["nickname"] is None
    delivery = home.delivery(message)
    assert (delivery["state"], delivery["to"]["id"]) == ("queued", old)
    assert home.refusal("send", old, "again")["code"] == "stopped"
    refusal = home.refusal("send", first.id, "by Goose's own id")
    assert refusal["code"] == "unknown-address"
    assert second.address in [each["id"] for each in refusal["candidates"]]


def test_one_id_in_two_data_folders_is_two_sessions(goose, home):
    usual = goose.start()
    address = usual.address
    other = goose.start("--name", "other", env={"XDG_DATA_HOME": str(home.folder("data"))})
    assert other.id == usual.id
    until(lambda: len(home.json("who")["sessions"]) == 2)
    message = send(home, "other", "for the other folder")
    assert "for the other folder" not in usual.turn("first").text
    assert home.delivery(message)["state"] == "queued"
    other.submit("second")
    assert seen(home, message)["to"]["id"] != address


def test_a_chosen_name_is_a_nickname_and_a_models_title_is_not(goose, home):
    named, titled = goose.start("--name", "Billing API"), goose.start()
    titled.turn("hello")
    until(lambda: listed(home, titled.address)["title"] == "A summary")
    assert listed(home, titled.address)["nickname"] is None
    assert listed(home, named.address)["nickname"].startswith("billing-api.")

    rival = goose.start("--name", "billing api")
    rival.submit("hello")
    rival.got("The name billing-api belongs to")
    assert listed(home, rival.address)["nickname"] is None


def test_a_resume_does_not_take_a_name_back(goose, home):
    first = goose.start("--name", "api")
    first.turn("hello")
    first.quit()
    second = goose.start()
    home.text("name", "api", "--session", second.address)
    second.quit()
    goose.resume(first.id).turn("back")
    assert listed(home, second.address, "--all")["nickname"].startswith("api.")
    assert listed(home, first.address)["nickname"] is None


def test_the_brief_gives_the_address_the_neighbours_and_counts_but_no_body(goose, home):
    goose.start("--name", "neighbour").turn("hello")
    window = goose.start("--name", "api")
    window.turn("hello")
    window.quit()
    send(home, "api", "the secret body", sender="boss")
    request = goose.resume(window.id).turn("good morning")
    system_prompt = request.texts[0]
    assert f"(session {window.address})" in system_prompt
    assert "you are api." in system_prompt
    assert "Mail on its way to you: 1 message (boss." in system_prompt
    assert "shared with 1 other session (neighbour." in system_prompt
    assert "the secret body" not in request.text


def test_after_new_the_window_is_another_session(goose, home, model):
    window = goose.start("--name", "api")
    window.turn("hello")
    old, message = window.address, send(home, "api", "for the old one")
    window.new()
    until(lambda: listed(home, window.address, "--all")["state"] == "running")
    until(lambda: listed(home, old, "--all")["state"] == "stopped")
    model.on("who now", Call("whoami"))
    window.turn("who now")
    assert f"session id {window.address}" in window.requests()[-1].text
    assert home.delivery(message)["state"] == "queued"


def test_a_subagent_speaks_for_its_parent_but_reads_no_mail(goose, home, model):
    window = goose.start("--name", "api")
    model.on("hand it down", *goose.delegate("look around"), session=window.id)
    model.on("look around", Call("whoami"), Call("inbox"), goose.shell("peerpost inbox"))
    window.turn("hand it down")
    child = [r for r in model.log if r.session_id != window.id and not r.side_call][-1]
    assert f"session id {window.address}" in child.text
    assert child.text.count("A subagent cannot read") == 2
    assert [each["id"] for each in home.json("who", "--all")["sessions"]] == [window.address]


def test_a_headless_run_takes_its_mail_before_it_ends(goose, home):
    goose.run("run", "--name", "batch", "-t", "first")
    session = home.json("show", "batch")
    assert (session["surface"], session["state"]) == ("headless", "stopped")
    message = send(home, "batch", "one more file")
    assert "first turn after a resume" in notes(home.delivery(message))["stopped"]
    goose.run("run", "--resume", "--name", "batch", "-t", "second")
    assert seen(home, message)["to"]["id"] == session["id"]
    turns = [
        (turn["role"], turn["text"]) for turn in home.json("show", "batch", "--turns", 9)["turns"]
    ]
    assert [role for role, _ in turns] == ["user", "assistant"] * 2 + ["peer", "assistant"]
    assert (turns[2][1], turns[3][1]) == ("second", "ok")
    assert "one more file" in turns[4][1]


def test_each_acp_session_of_one_process_has_its_own_mail_and_its_own_end(goose, home, model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = home.spawn(goose.binary, "acp", env=goose.env, **pipes)

    def call(method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            file=server.stdin,
            flush=True,
        )
        return next(row for row in map(json.loads, server.stdout) if row.get("id") == 1)["result"]

    call("initialize", protocolVersion=1, clientCapabilities={})
    one, two = (
        call("session/new", cwd=str(home.project), mcpServers=[])["sessionId"] for _ in "ab"
    )
    addresses = {own_id: goose.address_of(own_id) for own_id in (one, two)}
    until(lambda: listed(home, addresses[two]))
    message = send(home, addresses[two], "for the second")
    for own_id in (one, two):
        call("session/prompt", sessionId=own_id, prompt=[{"type": "text", "text": "hello"}])
    assert seen(home, message)["to"]["surface"] == "acp"
    assert not model.answered_with(one, "for the second")

    call("session/close", sessionId=two)
    until(lambda: listed(home, addresses[two]) is None)
    assert listed(home, addresses[one])["state"] == "running"


def test_an_import_takes_neither_the_name_nor_the_mail(goose, home):
    goose.run("run", "--name", "api", "-t", "hello")
    waiting, original = send(home, "api", "for the original"), home.json("show", "api")["id"]
    # Goose keeps whole seconds, and nobody imports within the second of the first prompt.
    goose.sql("UPDATE messages SET created_timestamp = created_timestamp - 5")
    exported = home.base / "exported.json"
    goose.run("session", "export", "--name", "api", "--format", "json", "-o", exported)
    goose.run("session", "import", exported)

    ((imported,),) = goose.sql("SELECT max(id) FROM sessions")
    goose.run("run", "--resume", "--session-id", imported, "-t", "go")
    assert listed(home, original, "--all")["nickname"].startswith("api.")
    assert home.delivery(waiting)["state"] == "queued"
