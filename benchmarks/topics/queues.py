"""Long queues: draining one, and a courier that has to leave one waiting.

The courier is real. The session is a stand-in that answers each frame at once, in a transcript of
Claude Code's form.
"""

import json
import socket
import threading
import time
from contextlib import closing, suppress

import psutil

from benchmarks.figures import Figure, ratio
from peerpost.actions.calls import Call, open_runtime
from peerpost.core.records import Draft
from peerpost.mail import sending
from tests.rig import fixtures, rpc
from tests.rig.scripts import query
from tests.rig.simulation.conversation import Conversation
from tests.rig.waiting import until

_BODY = "Which port does the gateway use? " * 6
_BUSY_S = 30
_LONGEST_S = 150


class _Session:
    def __init__(self, home, name, *, answers):
        self._inbox = socket.socket(socket.AF_UNIX)
        self._inbox.bind(path := str(home.base / name))
        self._inbox.listen()
        self.server = rpc.courier(home, name, messagingSocketPath=path, status="busy")
        self.server.call("whoami")
        self.id, self._answers = self.server.session.id, answers
        until(lambda: query(home, "SELECT 1 FROM listeners WHERE session = ?", self.id))
        self._conversation = Conversation(self.id, fixtures.transcript_path(home, self.id))
        self._courier = psutil.Process(self.server.process.pid).children()[0]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._inbox.accept()[0] as poster, poster.makefile("rb") as lines:
                    text = json.loads(lines.readline())["message"]["content"]
                if self._answers:
                    self._conversation.add_prompt(text)
                    self._conversation.add_response()
                else:
                    self._conversation.note_queued(text)
                self._conversation.flush()

    def processor_s(self):
        return sum(self._courier.cpu_times()[:2])

    def close(self):
        self._inbox.close()
        self.server.process.kill()


def _queue(name, number):
    """In one transaction, so that the courier finds them all at once."""
    with closing(open_runtime()) as runtime:
        call = Call(runtime, "flood")
        caller = call.caller
        with runtime.store.transaction():
            for _ in range(number):
                sending.accept(runtime, call.snapshot, caller, Draft(name, _BODY))


def _drain(home, number, bystander):
    """The time and the courier's processor time for each message, and the slowest other send."""
    with closing(_Session(home, f"drain{number}", answers=True)) as session:
        before_s, slowest_s = session.processor_s(), 0
        _queue(f"drain{number}", number)
        queued_at = time.perf_counter()
        while query(
            home, "SELECT 1 FROM deliveries WHERE recipient = ? AND is_open LIMIT 1", session.id
        ):
            began = time.perf_counter()
            bystander.call("send", to="other", text=_BODY)
            slowest_s = max(slowest_s, time.perf_counter() - began)
            time.sleep(0.02)
            assert began - queued_at < _LONGEST_S, query(home, "SELECT * FROM offers LIMIT 3")
        spent_s = time.perf_counter() - queued_at, session.processor_s() - before_s
        return *(each / number for each in spent_s), slowest_s


def measure(home):
    home.text("--as", "other", "whoami")
    bystander = rpc.host(home, "bystander")
    bystander.call("send", to="other", text=_BODY)
    few, many = (_drain(home, number, bystander) for number in (1000, 10_000))
    yield ratio("draining 10,000 against 1,000: time for each", many[0], few[0], at_most=1.3)
    yield ratio("the same, in the courier's processor time", many[1], few[1], at_most=1.3)
    yield Figure("the slowest other send meanwhile", many[2] * 1e3, "ms", at_most=250)

    with closing(_Session(home, "busy", answers=False)) as session:
        _queue("busy", 9000)
        time.sleep(15)  # a courier looks often just after new mail
        before_s = session.processor_s()
        time.sleep(_BUSY_S)
        share = (session.processor_s() - before_s) / _BUSY_S
    yield Figure("a busy session's courier, with 9,000 waiting", share * 100, "%", at_most=1)
