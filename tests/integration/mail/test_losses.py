"""Offers that vanish, and transcripts that are not understood.

The real client cannot be made to do these things, so a socket of ours swallows the frames. Nothing
here shows a delivery: each test is about what must not be claimed or repeated.
"""

import json
import socket

import pytest

from peerpost.actions.calls import Call
from peerpost.mail import receipts
from peerpost.runtime.listening import Timeout
from tests.rig import fixtures
from tests.rig.scripts import notes, query, runtime_at, send
from tests.rig.waiting import until


class Sink:
    def __init__(self, home):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(path := str(home.base / "sink"))
        self._socket.listen()
        self._socket.setblocking(False)
        self.session = fixtures.running(home, "sink", messagingSocketPath=path)
        self.transcript = fixtures.transcript_path(home, self.session.id)

    def frames(self):
        """What was posted since the last call."""
        found = []
        while True:
            try:
                connection, _ = self._socket.accept()
            except BlockingIOError:
                return found
            with connection, connection.makefile() as lines:
                found += [json.loads(line)["message"]["content"] for line in lines]

    def append(self, *rows):
        with self.transcript.open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def sink(home):
    return Sink(home)


def look(message_id, seconds_from_now=0):
    """Twice, two seconds apart: one look cannot tell a lost offer from a stalled client."""
    for ahead_s in (seconds_from_now - 2.1, seconds_from_now) if seconds_from_now else (0,):
        runtime = runtime_at(ahead_s)
        receipt = receipts.status(runtime, Call(runtime).caller, message_id, Timeout(0))
    return receipt.deliveries[0]


def told(home):
    return [notice["code"] for notice in home.json("inbox")["notices"]]


def user(uuid, parent, content, **more):
    message = {"role": "user", "content": content}
    return {"type": "user", "uuid": uuid, "parentUuid": parent, "message": message, **more}


def assistant(uuid, parent, response, model="claude", **more):
    message = {"id": response, "model": model, "content": []}
    return {"type": "assistant", "uuid": uuid, "parentUuid": parent, "message": message, **more}


def test_after_three_losses_it_waits_and_blocks_no_later_mail(home, sink):
    first = send(home, "sink", "swallowed")
    for seconds in (10, 20, 30, 40):
        look(first, seconds)
    assert ["a repeat" in frame for frame in sink.frames()] == [False, True, True]
    assert (look(first, 50).state, told(home)) == ("queued", ["stalled"])
    send(home, "sink", "later")
    (frame,) = sink.frames()
    assert "swallowed" not in frame

    sink.session.kill()
    path = str(home.base / "sink")
    fixtures.running(home, session_id=sink.session.id, messagingSocketPath=path)
    look(first, 60)
    assert "swallowed" in sink.frames()[0]


def test_a_late_repeat_says_what_it_preceded(home, sink):
    first = send(home, "sink", "first")
    sink.append(user("a", None, sink.frames()[0]))
    second = send(home, "sink", "second")
    sink.append(user("b", None, sink.frames()[0]), assistant("c", "b", "r1"))
    assert look(second).state == "seen"
    assert f"written before {second}" in sink.frames()[0]
    assert look(first).state == "offered"


@pytest.mark.parametrize("shape", ["unknown row", "unknown file", "no file"])
def test_a_transcript_that_is_not_understood_gives_no_proof_and_no_repeat(home, sink, shape):
    message_id = send(home, "sink", "somewhere")
    (frame,) = sink.frames()
    if shape == "no file":
        sink.transcript.unlink()
    else:
        sink.append({"type": "letter", "text": frame if shape == "unknown row" else "encoded"})
    sink.session.update(statusUpdatedAt=fixtures.now_ms() + 1)
    look(message_id, 10)
    delivery = home.delivery(message_id)
    assert (delivery["state"], sink.frames()) == ("offered", [])
    assert "proof-unavailable" in notes(delivery)
    for seconds in (400, 800):
        look(message_id, seconds)
    assert told(home) == ["no-proof"]


@pytest.mark.parametrize(
    "rows",
    [
        lambda f: [user("a", None, f), assistant("b", "a", "r", model="<synthetic>")],
        lambda f: [user("a", None, f), assistant("b", "elsewhere", "r")],
        lambda f: [user("a", None, f.replace("middle", "")), assistant("b", "a", "r")],
        lambda f: [
            user("a", None, f, isSidechain=True),
            assistant("b", "a", "r", isSidechain=True),
        ],
        lambda f: [assistant("z", None, "r"), user("a", "z", f), assistant("b", "a", "r")],
        lambda f: [{"type": "queue-operation", "content": f}, assistant("b", None, "r")],
        lambda f: [
            user("a", None, f),
            {
                "type": "system",
                "subtype": "compact_boundary",
                "uuid": "c",
                "logicalParentUuid": "a",
            },
            assistant("b", "c", "r"),
        ],
    ],
    ids=["synthetic", "other branch", "cut", "subagent", "same response", "queued", "compacted"],
)
def test_what_is_no_proof(home, sink, rows):
    message_id = send(home, "sink", "start middle end")
    sink.append(*rows(sink.frames()[0]))
    assert look(message_id).state != "seen"


def test_proof_that_comes_late_turns_an_expired_delivery_into_seen(home, sink):
    message_id = send(home, "sink", "slow", "--expires", "30m")
    sink.append(user("a", None, sink.frames()[0]))
    assert look(message_id, 3600).state == "expired"
    sink.append(assistant("b", "a", "r"))
    assert (look(message_id, 3700).state, told(home)) == ("seen", [])


def test_one_reminder_follows_a_model_error_by_a_minute_and_none_follows_esc(home, sink):
    failed = send(home, "sink", "secret text")
    error = assistant("b", "a", "r", model="<synthetic>", isApiErrorMessage=True)
    sink.append(user("a", None, sink.frames()[0]), error)
    look(failed)
    escaped = send(home, "sink", "other text")
    sink.append(user("c", None, sink.frames()[0]), user("d", "c", "[Request interrupted by user]"))
    look(failed, 50)
    assert sink.frames() == []
    look(failed, 70)
    (reminder,) = sink.frames()
    sink.append(user("e", "d", reminder), assistant("f", "e", "r2"))
    look(failed, 200)
    assert not [frame for frame in sink.frames() if "cut short" in frame]
    assert failed in reminder
    assert escaped not in reminder
    assert "secret text" not in reminder


def test_mail_that_the_client_holds_is_held_and_refused_when_that_lapses(home, sink):
    message_id = send(home, "sink", "at the door")
    sink.append({"type": "system", "subtype": "informational", "content": "Held peer message"})
    assert [look(message_id, seconds).state for seconds in (0, 100, 400)] == [
        "held",
        "held",
        "refused",
    ]
    assert len(sink.frames()) == 1


def test_a_slow_sync_is_no_loss(home, sink):
    """The offer is five seconds old when it is handed over."""
    message_id = send(home, "sink", "slow")
    query(home, "UPDATE offers SET offered_at = offered_at - 5, looked_at = NULL")
    assert (look(message_id).state, len(sink.frames())) == ("offered", 1)


@pytest.mark.slow
def test_a_frame_that_enters_the_windows_next_session_is_put_on_record_there(home, sink):
    message_id = send(home, "sink", "crossing")
    heir = fixtures.stopped(home)
    sink.session.update(sessionId=heir)
    sink.transcript = fixtures.transcript_path(home, heir)
    sink.append(user("a", None, sink.frames()[0]), assistant("b", "a", "r"))
    until(lambda: home.delivery(message_id)["state"] == "seen")
    delivery = home.delivery(message_id)
    assert (delivery["to"]["id"], list(notes(delivery))) == (heir, ["adopted"])
