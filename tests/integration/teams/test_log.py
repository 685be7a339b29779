"""`peerpost log`."""

import json
import re
import signal
import subprocess

import peerpost
from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.scripts import send
from tests.rig.teams import begin, inside, mailboxes


def events(follower, number):
    return [json.loads(follower.stdout.readline()) for _ in range(number)]


def test_it_prints_each_event_once_as_a_line_and_in_order(home):
    reader = peerpost.Mailbox("reader")
    earlier = [send(home, "reader", text) for text in ("old", "recent")]
    follower = begin(home, "log", "--follow", "--limit", 1)
    assert events(follower, 1)[0]["id"] == earlier[1]
    sent = [peerpost.send("reader", f"number {n}").id for n in range(60)]
    reader.inbox(limit=100)
    got = events(follower, 122)
    assert [(each["id"], each["state"]) for each in got] == [
        *((message, "queued") for message in sent),
        *((message, "seen") for message in earlier + sent),
    ]
    assert list(got[0]) == ["seq", "at", "id", "from", "to", "state", "detail", "preview"]
    follower.send_signal(signal.SIGINT)
    assert (follower.communicate(timeout=30)[0], follower.returncode) == (b"", 130)


def test_it_keeps_to_one_session_and_notices_what_nobody_else_would(home):
    mailboxes(home, "other")
    fixtures.stopped(home, "parked")
    follower = begin(home, "log", "--follow", "--session", "parked")
    send(home, "other", "not this one")
    message = send(home, "parked", "soon stale", "--expires", "1s")
    assert [(each["id"], each["state"]) for each in events(follower, 2)] == [
        (message, "queued"),
        (message, "expired"),
    ]


def test_it_ends_quietly_when_its_reader_has_gone(home):
    mailboxes(home, "reader")
    follower = home.spawn(PEERPOST, "log", "-f", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert send(home, "reader", "one").encode() in follower.stdout.readline()
    follower.stdout.close()
    send(home, "reader", "two")
    follower.wait(30)
    assert follower.stderr.read() == b""


def test_only_a_person_previews_mail_that_they_neither_sent_nor_were_given(home):
    api, gone = fixtures.running(home, "api"), fixtures.running(home, "gone")
    mailboxes(home, "ci", "lead")
    send(home, "ci", "given\nto ci", sender="lead")
    home.json("--as", "ci", "inbox")
    home.json("send", "lead", "sent by api", **inside(api))
    send(home, "api", "still queued")
    home.text("policy", "hold")
    send(home, "api,ci", "held", sender="lead")
    gone.kill()

    def previews(*flags, **options):
        found = {each["preview"] for each in home.json(*flags, "log", **options)["events"]}
        text = home.text(*flags, "log", **options)
        assert {*re.findall('"(.*)"', text)} == found - {None}
        return found - {None}

    assert previews() == {"given to ci", "sent by api", "still queued", "held"}
    assert previews(**inside(api)) == {"sent by api"}
    assert previews("--as", "ci") == {"given to ci"}
    assert previews("--as", "lead") == {"given to ci", "held"}
    assert previews(**inside(gone)) == set()
