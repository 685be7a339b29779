"""Odd but honest use, from outside: what a person or a script tries that the other tests do not."""

import json
import subprocess

import pytest

from peerpost.actions import reading
from peerpost.actions.calls import Call
from peerpost.runtime.listening import Timeout
from tests.rig import fixtures, rpc
from tests.rig.scripts import listed, runtime_after, send


@pytest.fixture(autouse=True)
def bob(home):
    home.text("profile", "desk")
    return home.json("--as", "bob", "whoami")["id"]


def shell(home, line):
    process = home.spawn("bash", "-c", line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    said = process.communicate()[0].decode()
    return process.returncode, said


def test_with_standard_output_closed_no_mail_is_taken(home):
    message_id = send(home, "bob", "one")
    status, said = shell(home, "peerpost --as bob inbox >&-")
    assert (status, home.delivery(message_id)["state"]) == (1, "queued")
    assert "Standard output is closed" in said


def test_closed_standard_input_is_an_empty_message(home):
    status, said = shell(home, "peerpost send bob --json <&-")
    assert (status, json.loads(said)["error"]["code"]) == (3, "bad-body")


@pytest.mark.parametrize("flag", ["", "--json"])
def test_a_receipt_that_cannot_be_printed_invites_no_second_send(home, flag):
    status, said = shell(home, f"peerpost send bob one {flag} >/dev/full")
    assert (status, len(said.splitlines())) == (1, 1)
    assert "`peerpost status` before you send again" in said
    assert len(home.json("status")["receipts"]) == 1


def test_mail_that_ended_unread_cannot_be_acknowledged(home):
    cancelled, expired = send(home, "bob", "one"), send(home, "bob", "two", "--expires", "0.001")
    home.text("cancel", cancelled)
    for message_id, state in ((cancelled, "cancelled"), (expired, "expired")):
        assert home.delivery(message_id)["state"] == state
        assert home.refusal("--as", "bob", "ack", message_id)["code"] == "too-late"
        assert home.delivery(message_id)["state"] == state


def test_mail_that_was_read_and_then_expired_can_be_acknowledged(home):
    message_id = send(home, "bob", "one")
    home.text("--as", "bob", "inbox", "--no-ack")
    later = runtime_after(31 * 24 * 3600)
    with reading.read(Call(later, "bob"), Timeout(0), for_model=False) as found:
        assert not found.has_news
    assert home.delivery(message_id)["state"] == "expired"
    assert "was not written to terminal.desk" in home.refusal("ack", message_id)["message"]
    assert home.json("--as", "bob", "ack", message_id.upper())["deliveries"][0]["state"] == "seen"


def test_as_takes_the_address_that_whoami_prints(home, bob):
    fixtures.running(home, "api")
    assert home.json("--as", "bob.desk", "whoami")["id"] == bob
    assert home.refusal("--as", "api.desk", "whoami")["code"] == "name-held"


def test_a_session_cannot_act_as_the_persons_terminal(home):
    message_id = send(home, "terminal", "for the person")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    window = fixtures.running(home, "api", process=home.spawn("bash", **pipes)).process
    said = window.communicate(b"peerpost --as terminal inbox --json; exit\n")[0]
    assert json.loads(said)["error"]["code"] == "not-allowed"
    assert home.delivery(message_id)["state"] == "queued"


def test_a_host_names_its_mailbox_on_either_side_and_an_empty_name_is_not_the_terminal(home):
    assert rpc.Server(home, "mcp", "--as", "bob").call("whoami").startswith("bob.desk")
    assert rpc.host(home, "").call("inbox", fails=True).startswith("bad-name")


def test_the_roster_promises_no_resume_where_a_send_is_refused(home):
    gone, kept = fixtures.stopped(home, "gone"), fixtures.stopped(home, "kept")
    assert listed(home, gone, "--all")["reach"] == "on-resume"
    fixtures.transcript_path(home, gone).unlink()
    assert home.refusal("send", "gone", "hello")["code"] == "stopped"
    assert home.json("show", "gone")["reach"] == listed(home, gone, "--all")["reach"] == "none"
    moved = home.folder("home/.claude/projects/elsewhere") / f"{kept}.jsonl"
    fixtures.transcript_path(home, kept).rename(moved)
    assert home.json("show", "kept")["reach"] == listed(home, kept, "--all")["reach"] == "on-resume"


def test_the_rosters_command_releases_held_mail_though_a_fork_shows_the_same_name(home):
    api = fixtures.running(home, "api")
    home.text("policy", "hold", "--session", "api")
    message_id = send(home, "api", "one")
    fixtures.running(home, "api")
    (remark,) = listed(home, api.id)["remarks"]
    home.text(*remark.split("`")[1].split()[1:])
    assert home.delivery(message_id)["state"] == "queued"


def test_a_title_as_it_is_shown_and_a_generated_name_in_full_are_suggested(home):
    titled = fixtures.stopped(home, "Déjà Vu")
    unnamed = fixtures.running(home, nameSource="derived")
    unnamed.update(name="untitled-dd")
    for address, meant in (("Déjà Vu", titled), ("untitled-dd.desk", unnamed.id)):
        assert home.refusal("send", address, "hello")["candidates"][0]["id"] == meant


def test_a_name_from_the_command_line_counts_in_a_record_that_gives_no_source(home):
    process = home.spawn("bash", "-c", "read", "claude", "--name", "api", stdin=subprocess.PIPE)
    older = dict.fromkeys(["nameSource", "nameSince", "procStart", "pidDomain", "status"])
    named = fixtures.running(home, "api", process=process, **older)
    unnamed = fixtures.running(home, **older)
    assert [listed(home, each.id)["nickname"] for each in (named, unnamed)] == ["api.desk", None]


def test_an_ask_cannot_reuse_the_key_of_a_send(home):
    send(home, "bob", "one", "--key", "k")
    assert home.refusal("ask", "bob", "one", "--key", "k")["code"] == "key-conflict"


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["send", "bob", "- first item"], "then --, then TEXT"),
        (["send", "bob", "one", "--wait", "5s"], "with no unit"),
        (["--json", "who"], "--json after the command"),
        (["who", "--home", "elsewhere"], "--home before the command"),
    ],
)
def test_wrong_usage_says_what_to_write(home, arguments, remedy):
    assert remedy in home.text(*arguments, status=2)


def test_a_deleted_working_folder_is_named_as_the_cause(home):
    status, said = shell(home, "mkdir gone; cd gone; rm -r ../gone; peerpost send +repo hello")
    assert (status, "current folder is gone" in said) == (1, True)


def test_a_mailbox_name_in_an_old_encoding_is_spelled_like_any_other(home):
    assert home.json("--as", "caf\udce9", "whoami")["nickname"] == "caf.desk"
