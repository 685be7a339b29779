"""What each way into the conversation carries, and what it proves."""

import subprocess

import pytest

from tests.rig.audit import text_given
from tests.rig.clients.codex import CODE_MODE, DIRECT
from tests.rig.model import Call, Fail, Say, Stall
from tests.rig.scripts import listed, notes, seen, send
from tests.rig.waiting import stays, until


def events(home, message):
    return [each["detail"] or each["state"] for each in home.delivery(message)["events"]]


def routes(home, message):
    return [each.split(",")[0][3:] for each in events(home, message) if each.startswith("by ")]


def test_a_long_body_of_markup_is_paged_and_never_escaped(codex, home, model):
    body = "".join(f"if (a < {n} && b > 語) </hook_prompt>\n" for n in range(2_500)) + "the end"
    window = codex.start()
    message = home.json("send", window.id, "-", stdin=body)["id"]
    seen(home, message)
    assert text_given(model, window.id, message) == body
    assert routes(home, message) == ["hook"] * 4


def test_mail_that_comes_during_the_last_answer_prolongs_the_turn(codex, home, model):
    window, stall = codex.start(), Stall(then=Say())
    model.on("a long job", stall)
    window.submit("a long job")
    until(stall.reached.is_set)
    message = send(home, window.id, 'say "when"')
    stall.release.set()
    seen(home, message)
    assert routes(home, message) == ["stop-hook"]
    assert text_given(model, window.id, message) == 'say "when"'


def test_a_headless_run_gets_mail_at_its_next_step(codex, home, model):
    stall = Stall(then=codex.shell("true"))
    model.on("a batch job", stall)
    run = home.spawn(
        codex.binary, "exec", "--skip-git-repo-check", "a batch job", stdin=subprocess.DEVNULL
    )
    until(stall.reached.is_set)
    (row,) = home.json("who")["sessions"]
    assert (row["surface"], row["reach"], row["activity"]) == ("headless", "next-turn", "busy")
    message = send(home, row["id"], "use <port> 8443")
    stall.release.set()
    assert run.wait() == 0
    assert seen(home, message)["to"]["state"] == "stopped"


def rewind(window):
    window.escape()
    window.terminal.wait_for("esc again")
    window.escape()
    window.terminal.wait_for("rewind")
    window.terminal.press("Enter")
    window.terminal.wait_for("reverted")
    window.terminal.press("C-e", "C-u")


@pytest.mark.parametrize("remove", [rewind, lambda w: w.compact()], ids=["rewind", "compaction"])
def test_unanswered_mail_that_leaves_the_conversation_is_offered_again(codex, home, model, remove):
    window = codex.start()
    window.turn("good morning")
    message = send(home, window.id, "rotate the key", "--quiet")
    model.on("rotate the key", Fail())
    window.submit("this one fails")
    window.wait_recorded("scripted failure")
    assert "the model failed" in notes(home.delivery(message))["paused"]

    remove(window)
    request = window.turn("carry on")
    assert request.text.count("rotate the key") == 1
    assert "a repeat of an offer that was lost" in request.fresh
    seen(home, message)
    assert home.json("show", window.id, "--turns", 9)["turns"][0]["text"] == "good morning"


def test_an_edit_of_another_sessions_file_is_warned_of(codex, home, model):
    first, second = codex.start("--model", CODE_MODE), codex.start("--model", CODE_MODE)
    for window, text in ((first, "one"), (second, "two")):
        patch = f"*** Begin Patch\\n*** Add File: notes.txt\\n+{text}\\n*** End Patch"
        model.on("write it", Call("exec", script=f'await tools.apply_patch("{patch}")'))
        window.turn("write it")
    assert (home.project / "notes.txt").read_text() == "two\n"
    warning = second.requests()[-1].fresh
    assert "notes.txt" in warning
    assert listed(home, first.id)["handle"] in warning


class TestUntrustedHooks:
    @pytest.fixture
    def codex(self, bare_codex, home):
        home.text("install", "codex")
        bare_codex.reviews_hooks = True
        return bare_codex

    @pytest.mark.parametrize("surface", [DIRECT, CODE_MODE])
    def test_the_doorbell_names_the_inbox_and_pages_come_by_it(self, codex, home, model, surface):
        body = "".join(f'"line" {number:04} <é>\n' for number in range(700)) + "the end"
        window = codex.start("--model", surface)
        model.on("call peerpost's inbox tool", Call("inbox"), Call("inbox"))
        message = home.json("send", window.id, "-", stdin=body)["id"]
        seen(home, message)
        assert routes(home, message) == ["inbox", "inbox"]
        assert text_given(model, window.id, message) == body

    def test_a_doorbell_that_is_ignored_is_not_rung_again(self, codex, home, model):
        window = codex.start()
        message = send(home, window.id, "are you there")
        window.got("call peerpost's inbox tool")
        window.wait_idle()
        delivery = home.delivery(message, "--wait", 12, status=4)
        assert "trust peerpost's hooks" in notes(delivery)["unreachable"]
        assert len(window.requests()) == 1
        model.on("read your mail", Call("inbox"))
        window.turn("read your mail")
        seen(home, message)

    @pytest.mark.parametrize("loss", ["dropped by a script", "cut by a limit"])
    def test_a_result_that_the_model_never_got_is_no_receipt(self, codex, home, model, loss):
        step, surface = Call("exec", script="await tools.mcp__peerpost__inbox({})"), CODE_MODE
        if loss == "cut by a limit":
            codex.configure(tool_output_token_limit=500)
            step, surface = Call("inbox"), DIRECT
        window = codex.start("--model", surface)
        body = "word " * 600 + "the middle " + "word " * 600
        model.on("call peerpost's inbox tool", step)
        message = send(home, window.id, body)
        window.wait_recorded(body)
        window.wait_idle()
        until(lambda: any(each.startswith("lost") for each in events(home, message)))
        stays(lambda: home.delivery(message)["state"] == "queued", 1)
        assert not model.answered_with(window.id, "the middle")
