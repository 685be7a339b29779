"""Time, processes and a client, simulated around the real runtime and the real store.

The client's hook payloads and transcripts are read by the real code for Claude Code.
"""

import itertools
import os
import re
import sys
import time
from contextlib import contextmanager
from functools import partial
from types import ModuleType, SimpleNamespace

import apsw
import pytest

from peerpost import clients
from peerpost.actions.calls import open_runtime
from peerpost.clients import protocol
from peerpost.clients.claude_code import hooks, proof, routes
from peerpost.clients.protocol import Access, Depth, Identity, Survey
from peerpost.host import doorbell, processes
from peerpost.host.life import Life, Sign
from peerpost.runtime import faults

CLIENT = "simulated"
_SIMULATED = tuple(
    f"peerpost.{each}." for each in ("runtime", "sessions", "delivery", "mail", "courier")
)
_WRITE = re.compile(r"\b(INSERT|UPDATE|DELETE|COMMIT)\b")


class Killed(BaseException):
    """kill -9: no handler of the product's catches it, and no further statement runs."""


class Process:
    def __init__(self, world):
        self.pid = next(world.numbers)
        self.key = f"boot/space/{self.pid}/1"
        self.runtime = open_runtime(str(world.folder))
        self.runtime.now = world.now
        self._world = world
        world.processes[self.key] = self

    @property
    def is_alive(self):
        return self.key in self._world.processes

    def end(self):
        if self._world.processes.pop(self.key, None):
            self.runtime.close()


class World:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count(1)
        self.processes, self.windows = {}, []
        self.acting = []  # the processes that are running peerpost's code, innermost last
        self.interruption = None  # [statements to go, what happens then]
        self.inbound = "accept"
        self.stalled = set()  # the keys of processes that get no processor
        self.continuations, self.copies = [], []
        self.client_ids = {}  # the latest of each conversation that has had several
        self.frozen, self.set_back_s = None, 0
        self._signs = {}
        self._wall, self._elapsed = 1_800_000_000.0, 0.0
        self._patches = pytest.MonkeyPatch()
        self._install(self._patches)

    def _install(self, patches):
        patches.setattr(apsw, "connection_hooks", [self._watch_statements])
        for name in [*reversed(clients.PACKAGES)]:  # the last to go is the first to be put back
            patches.delitem(clients.PACKAGES, name)
        patches.setitem(clients.PACKAGES, CLIENT, CLIENT)
        package = ModuleType(f"{clients.__name__}.{CLIENT}")
        package.TRAITS = protocol.Traits("SIMULATED_SESSION", 100.0, resumes_by_itself=True)
        patches.setitem(sys.modules, package.__name__, package)
        for part in ("Discovery", "Routes", "Hooks", "Proof", "Native", "Sources", "Transcripts"):
            module = SimpleNamespace(**{part: partial(Parts, self)})
            patches.setitem(sys.modules, f"{package.__name__}.{part.lower()}", module)
        patches.setattr(processes, "own_key", lambda: self.acting[-1].key)
        patches.setattr(
            processes, "liveness", lambda key: "running" if key in self.processes else "stopped"
        )
        patches.setattr(processes, "is_suspended", lambda key: False)
        patches.setattr(processes, "is_resting", lambda key: key not in self.stalled)
        patches.setattr(processes, "uptime_s", lambda: self._elapsed)
        patches.setattr(Life, "show", lambda _, key, fault="": self._signs.update({key: fault}))
        patches.setattr(Life, "last_sign", lambda _, key: Sign(time.time(), self._signs[key]))
        patches.setattr(faults, "record", self._fail)
        patches.setattr(processes, "ancestors", lambda: [each.pid for each in self.parents()])
        patches.setattr(processes, "local_pid", lambda key: key and processes.pid_of(key))
        patches.setattr(doorbell, "ring", lambda ports: None)
        patches.setattr(doorbell, "Doorbell", lambda: SimpleNamespace(port=0))
        waits = SimpleNamespace(
            time=time.time,
            time_ns=time.time_ns,
            monotonic=lambda: self._elapsed,
            sleep=self.advance,
        )
        for name, module in list(sys.modules.items()):
            if name.startswith(_SIMULATED) and getattr(module, "time", None) is time:
                patches.setattr(module, "time", waits)

    def _fail(self, _folder, _during, error):
        """What the product only logs is a failure here, unless a move has caused it."""
        if not isinstance(error, ConnectionRefusedError):
            raise error

    def close(self):
        for process in list(self.processes.values()):
            process.end()
        self._patches.undo()

    def parents(self):
        return [window.process for window in self.windows if window.courier is self.acting[-1]]

    def now(self):
        self._wall += 1e-5
        return self._wall

    def advance(self, seconds):
        """Time passes, and transcripts catch up."""
        for window in self.windows:
            if window.process.key not in self.stalled and window is not self.frozen:
                window.conversation.flush()
        self._wall += seconds
        self._elapsed += seconds

    def set_clock(self, by_s):
        self._wall += by_s
        self.set_back_s += -by_s if -86_400 < by_s < 0 else 0

    @contextmanager
    def running(self, process=None):
        """Run peerpost's code in this process, or in a new one. It may be killed on the way."""
        actor = process or Process(self)
        self.acting.append(actor)
        try:
            yield actor.runtime
        except (Killed, apsw.Error):  # the latter from cleaning up, which the dead do not do
            if actor.is_alive:
                raise
        finally:
            self.acting.pop()
            if process is None or not actor.is_alive:
                actor.end()
                actor.runtime.close()

    def _watch_statements(self, connection):
        has_written = False

        def before(_cursor, statement, _values):
            nonlocal has_written
            if self.acting and not self.acting[-1].is_alive:
                raise Killed
            writes = bool(_WRITE.search(statement))
            if self.interruption and self.interruption[1] is Killed:
                # Between two reads, a kill leaves nothing new behind.
                if (writes or has_written) and self._is_due():
                    del self.processes[self.acting[-1].key]
                    raise Killed
            elif self.interruption and "PRAGMA" not in statement:
                # In a transaction, another process would wait for the lock.
                _, meanwhile = self.interruption
                if not connection.in_transaction and self._is_due():
                    meanwhile()
            has_written = writes
            return True

        connection.exec_trace = before

    def _is_due(self):
        self.interruption[0] -= 1
        if is_due := self.interruption[0] == 0:
            self.interruption = None
        return is_due


class Parts(proof.Proof):
    """Each part of clients/protocol.py, over the world's windows."""

    def __init__(self, world, surroundings):
        super().__init__(surroundings)
        self._world = world

    def _window(self, process):
        return next((w for w in self._world.windows if w.process.key == process), None)

    def survey(self, depth):
        survey = Survey()
        survey.sightings = [window.sighting() for window in self._world.windows]
        survey.sightings += self._world.copies if depth > Depth.LIVE else []
        survey.continuations = list(self._world.continuations)
        return survey

    def stamps(self, known):
        return {each.sources[0]: hash(each) for each in self.survey(Depth.LIVE).sightings}

    def survey_some(self, sources):
        survey = self.survey(Depth.LIVE)
        survey.sightings = [each for each in survey.sightings if each.sources[0] in sources]
        return survey

    def named_by(self, origin):
        return None

    def pulse(self, sighting):
        window = self._window(sighting.process)
        return window and window.sighting()

    def locate(self, session_id, root, transcript):
        path = os.path.join(root or self._world.folder, f"{session_id}.jsonl")
        return path if os.path.exists(path) else None

    def resume_command(self, saved):
        return protocol.Command(["resume", saved.id])

    def identify(self, origin, live):
        window = next((w for w in self._world.windows if w.courier is self._world.acting[-1]), None)
        return window and Identity(window.id, 0, window.process.key)

    def access(self, sighting, *, has_courier):
        ways = [routes.SOCKET, routes.BELL] if has_courier else [routes.SOCKET]
        return Access("wake", routes=ways, rule=self._world.inbound, rule_why="its setting")

    def carry(self, sighting, route, text, sender):
        if not (window := self._window(sighting.process)):
            raise ConnectionRefusedError
        window.receive(sighting.id, route, text)

    def read(self, payload, meta):
        return hooks.translate(payload, self.surroundings)

    def sight(self, hook):
        return self._window(hook.payload["process"]).sighting()

    def answer(self, hook, answer):
        return answer

    def last_turns(self, transcript):
        return iter(())

    def lost_messages(self, sighting, transcript, bookmark):
        return [], ""
