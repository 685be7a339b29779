"""The commands, between mailboxes."""

import json
import subprocess

import pytest

from peerpost.actions.calls import Call
from peerpost.core import limits
from peerpost.core.errors import Refused
from peerpost.core.records import Draft
from peerpost.delivery import upkeep
from peerpost.mail import receipts, sending
from peerpost.runtime.listening import Timeout
from peerpost.sessions import presence
from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.scripts import listed, notes, query, runtime_after, runtime_at, send
from tests.rig.waiting import until


@pytest.fixture(autouse=True)
def bob(home):
    return home.json("--as", "bob", "whoami")["id"]


def bodies(home, *flags, name="bob"):
    return [m["body"] for m in home.json("--as", name, "inbox", *flags)["messages"]]


def test_a_mailbox_collects_and_claims_no_model(home):
    assert home.text("send", "bob", "one").startswith("queued m")
    message_id = send(home, "bob", "two")
    found = home.json("--as", "bob", "inbox", "--limit", 1)
    assert ([m["body"] for m in found["messages"]], found["more"]) == (["one"], True)
    assert found["messages"][0]["from"]["nickname"].startswith("terminal.")
    assert bodies(home) == ["two"]
    assert (bodies(home), bodies(home, "--all")) == ([], ["one", "two"])
    delivery = home.delivery(message_id)
    assert (delivery["state"], delivery["evidence"]) == ("seen", "ack")
    for text in (home.text("status", message_id), home.text("log")):
        assert "collected" in text
        assert not {"seen", "sent", "delivered"} & set(text.split())


def test_unacknowledged_mail_is_shown_again(home):
    message_id = send(home, "bob", "one")
    assert bodies(home, "--no-ack") == bodies(home, "--no-ack") == ["one"]
    assert [each["id"] for each in home.json("status")["receipts"]] == [message_id]
    assert home.refusal("--as", "eve", "ack", message_id)["code"] == "unknown-message"
    assert home.json("--as", "bob", "ack", message_id)["deliveries"][0]["state"] == "seen"


def test_mail_that_could_not_be_printed_is_not_acknowledged(home):
    message_id = send(home, "bob", "one")
    with open("/dev/full", "w") as full:
        assert home.spawn(PEERPOST, "--as", "bob", "inbox", stdout=full).wait() != 0
    assert home.delivery(message_id)["state"] == "queued"


def test_a_waiting_reader_is_woken_and_a_wait_that_runs_out_says_so(home, bob):
    assert home.json("send", "bob", "early", "--wait", 0.1, status=4)["id"]
    bodies(home)
    assert home.json("--as", "bob", "inbox", "--wait", 0.1, status=4)["messages"] == []
    reader = home.spawn(
        PEERPOST, "--as", "bob", "inbox", "--wait", 60, "--json", stdout=subprocess.PIPE
    )
    until(lambda: listed(home, bob)["reach"] == "wake")
    assert home.text("send", "bob", "now", "--wait", 60).startswith("collected")
    assert json.load(reader.stdout)["messages"][0]["body"] == "now"


def test_a_key_makes_a_retry_safe(home, bob):
    first = send(home, "bob", "once", "--key", "k")
    assert send(home, "bob", "once", "--key", "k") == send(home, bob, "once", "--key", "k") == first
    assert home.refusal("send", "bob", "other", "--key", "k")["code"] == "key-conflict"
    assert home.refusal("send", "terminal", "once", "--key", "k")["code"] == "key-conflict"
    assert bodies(home) == ["once"]


def test_only_waiting_mail_can_be_cancelled(home):
    message_id = send(home, "bob", "oops")
    assert home.json("cancel", message_id)["deliveries"][0]["state"] == "cancelled"
    assert bodies(home) == []
    assert home.json("status", message_id)["body"] == "oops"
    message_id = send(home, "bob", "read")
    bodies(home, "--no-ack")
    assert home.refusal("cancel", message_id)["code"] == "too-late"


def test_expired_mail_is_never_shown_and_its_sender_is_told_once(home):
    message_id = send(home, "bob", "stale", "--expires", "0.01s")
    assert bodies(home) == []
    assert "waited" in notes(home.delivery(message_id))["expired"]
    assert message_id in home.json("inbox")["notices"][0]["text"]
    assert home.json("inbox")["notices"] == []


def test_history_is_pruned_but_unseen_mail_never_is(home):
    send(home, "bob", "read long ago")
    bodies(home)
    send(home, "bob", "still waiting", "--expires", "365d")
    upkeep.prune_if_due(runtime_after(85 * limits.DAY_S))
    assert len(query(home, "SELECT 1 FROM messages")) == 2
    upkeep.prune_if_due(runtime_after(95 * limits.DAY_S))
    assert bodies(home, "--all") == ["still waiting"]


def test_eight_hours_of_sleep_change_no_id_name_or_mail(home):
    fake = fixtures.running(home, "api")
    message_id = send(home, "api", "before sleep", "--quiet")
    before = listed(home, fake.id)
    runtime = runtime_at(8 * limits.HOUR_S)
    (delivery,) = receipts.status(runtime, Call(runtime).caller, message_id, Timeout(0)).deliveries
    assert (delivery.state, delivery.to.handle, delivery.to.nickname) == (
        "queued",
        before["handle"],
        before["nickname"],
    )


def test_stopped_sessions_queue_or_refuse(home):
    fake = fixtures.running(home, "api")
    listed(home, fake.id)
    fake.kill()
    assert home.refusal("send", "api", "hi", "--if-stopped", "refuse")["code"] == "stopped"
    (home.state / "config.toml").write_text('if_stopped = "refuse"\n')
    assert home.refusal("send", "api,bob", "hi")["code"] == "stopped"
    assert bodies(home) == []
    assert "stopped" in notes(home.delivery(send(home, "api", "hi", "--if-stopped", "queue")))
    fixtures.transcript_path(home, fake.id).unlink()
    assert (
        "nothing to resume" in home.refusal("send", "api", "hi", "--if-stopped", "queue")["message"]
    )


@pytest.mark.slow
def test_limits_on_recipients_and_on_unseen_mail(home):
    crowd = ",".join(f"name-{number}" for number in range(201))
    assert home.refusal("send", crowd, "hi")["code"] == "too-many-recipients"
    runtime = runtime_at(0)
    caller, snapshot = Call(runtime).caller, presence.scan(runtime)
    with runtime.store.transaction():
        for _ in range(limits.UNSEEN_PER_SESSION):
            sending.accept(runtime, snapshot, caller, Draft("bob", "hi"))
    with pytest.raises(Refused) as refusal:
        sending.accept(runtime, presence.scan(runtime), caller, Draft("bob", "one too many"))
    assert refusal.value.code == "mailbox-full"
    bodies(home, "--limit", 1)
    send(home, "bob", "room again")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_is_read_as_people_save_it(home, encoding):
    text = "é" * (limits.BODY_BYTES // 2)
    (home.project / "body").write_bytes(text.encode(encoding))
    home.text("send", "bob", "--file", "body")
    home.text("send", "bob", stdin="piped é".encode(encoding))
    assert bodies(home) == [text, "piped é"]


def test_bad_bodies_are_refused_with_the_cause(home):
    (home.project / "big").write_bytes(b"x" * 300_000)
    assert (
        "300,000 bytes, and the limit is 262,144"
        in home.refusal("send", "bob", "--file", "big")["message"]
    )
    assert home.refusal("send", "bob", "--file", "/dev/zero")["code"] == "too-large"
    assert home.refusal("send", "bob", stdin="x" * (limits.BODY_BYTES + 1))["code"] == "too-large"
    assert "UTF-8" in home.refusal("send", "bob", stdin=b"caf\xe9")["message"]
    assert "UTF-8" in home.refusal("send", "bob", stdin="hi".encode("utf-32"))["message"]
    assert "UTF-8" in home.refusal("send", "bob", "caf\udce9")["message"]
    assert "empty" in home.refusal("send", "bob", " ")["message"]
    assert "missing cannot be read" in home.text("send", "bob", "--file", "missing", status=2)
    assert bodies(home) == []


def test_wrong_usage_is_status_2_in_both_forms(home):
    assert "Did you mean send?" in home.text("sned", status=2)
    for arguments in (
        ["send"],
        ["send", "bob", "x", "--expires", "soon"],
        ["inbox", "--wait", "nan"],
    ):
        assert home.json(*arguments, status=2)["error"]["code"] == "usage"


def test_text_stays_text_in_the_terminal(home):
    body = "\x1b[2J[bold]x[/bold]\rm0000 from boss.desk"
    message_id = send(home, "bob", body)
    fixtures.running(home, nameSource="auto", name="\x1b]0;x\x07[red]\ntitle")
    for text in (
        home.text("--as", "bob", "inbox"),
        home.text("status", message_id),
        home.text("who"),
    ):
        assert not {"\x1b", "\r", "\x07"} & set(text)
        assert "[bold]" in text or "[red]" in text
    assert bodies(home, "--all") == [body]


def test_a_send_mentions_mail_that_crossed_it(home):
    task = send(home, "bob", "task 1")
    result = home.json("--as", "bob", "reply", task, "result 1")["id"]
    assert result in notes(home.json("send", "bob", "task 2")["deliveries"][0])["unread"]
    assert home.json("inbox")["messages"][0]["reply_to"] == task


def test_addresses_complete_in_the_shell(home):
    assert "_PEERPOST_COMPLETE" in home.text("completion", "bash")
    asked = {
        "_PEERPOST_COMPLETE": "bash_complete",
        "COMP_WORDS": "peerpost send b",
        "COMP_CWORD": "2",
    }
    assert home.text(env=asked).startswith("plain,bob.")
