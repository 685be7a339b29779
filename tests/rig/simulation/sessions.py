"""The moves of the property test that concern sessions, names and time."""

import os
import shutil
import tempfile
from pathlib import Path

import apsw
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from peerpost.actions import backups
from peerpost.actions.calls import Call
from peerpost.clients.protocol import Sighting
from peerpost.delivery import delivering, upkeep
from peerpost.sessions import presence
from tests.rig.simulation.plain_model import DAY_S, Ledger, Names
from tests.rig.simulation.window import Window
from tests.rig.simulation.world import Killed, World

NAMES = st.sampled_from(["api", "web", "db"])
ANY = st.integers(0, 5)
_MOST_WINDOWS = 3
IN_MEMORY = "/dev/shm"  # on a disk, the syncs would take most of the time


class Sessions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(Path(tempfile.mkdtemp(dir=IN_MEMORY)))
        self.names, self.ledger = Names(), Ledger()
        self.sessions, self.titles = [], {}
        with self.world.running() as runtime:
            self.profile = runtime.profiles()[0]
            self.senders = [Call(runtime, name).caller for name in ("ann", "ben")]
        self._open_store()

    def _open_store(self):
        with self.world.running() as runtime:
            self.store = apsw.Connection(runtime.store.connection.filename)
            self.store.exec_trace = None

    def teardown(self):
        self.store.close()
        self.world.close()
        shutil.rmtree(self.world.folder)

    def window(self, which):
        if not self.world.windows:
            self.resume(which)
        return self.world.windows[which % len(self.world.windows)]

    def look(self):
        """Names are decided when they are noticed, so each change is noticed before the next."""
        with self.world.running() as runtime:
            presence.scan(runtime)

    def new_id(self):
        self.sessions.append(f"0000000{len(self.sessions)}-aaaa-4bbb-8ccc-dddddddddddd")
        return self.sessions[-1]

    def stopped(self, which):
        running = {window.id for window in self.world.windows}
        ids = [id_ for id_ in self.sessions if id_ not in running and self.is_resumable(id_)]
        return ids[which % len(ids)] if ids else None

    def is_resumable(self, session_id):
        client_id = self.world.client_ids.get(session_id, session_id)
        return (self.world.folder / f"{client_id}.jsonl").exists()

    def launch(self, session_id, **options):
        self.look()
        window = Window(self.world, self.ledger, session_id, self.titles.get(session_id), **options)
        window.hook("SessionStart")
        window.run_courier()
        return window

    def interrupted(self, interruption, action):
        if interruption:
            kind, statements = interruption
            self.world.interruption = [statements, Killed if kind == "kill" else self.meanwhile]
        action()
        if interruption and not self.world.interruption:
            self.ledger.tally[interruption[0]] += 1
        self.world.interruption = None

    def meanwhile(self):
        with self.world.running() as runtime:
            delivering.deliver_all(runtime, presence.scan(runtime))
        for window in self.world.windows:
            if window.courier not in self.world.acting:
                window.run_courier()

    # Sessions and names

    @initialize(name=NAMES)
    def first_session(self, name):
        self.start(is_used=True)
        self.rename(0, name)

    @rule(is_used=st.booleans())
    def start(self, is_used):
        if len(self.world.windows) < _MOST_WINDOWS:
            window = self.launch(self.new_id())
            if is_used:
                window.type()
                window.step()
                window.conversation.flush()

    @rule(which=ANY, name=NAMES)
    def rename(self, which, name):
        window = self.window(which)
        self.look()
        self.let_pass(1)
        window.rename(name)
        self.titles[window.id] = name
        self.names.give(window.id, name, self.world.now(), {w.id for w in self.world.windows})

    @rule(which=ANY)
    def fork(self, which):
        parent = self.window(which)
        if len(self.world.windows) < _MOST_WINDOWS and self.is_resumable(parent.id):
            self.titles[child := self.new_id()] = parent.name
            self.ledger.fork(child, self.launch(child, parent=parent).conversation.pieces)

    @rule(which=ANY, written=st.sampled_from([1, 0, 0.5]), with_courier=st.booleans())
    def kill(self, which, written, with_courier):
        window = self.window(which)
        self.look()
        window.close(written)
        if not with_courier:
            window.run_courier(is_last=True)
        window.courier.end()

    @rule(which=ANY)
    def resume(self, which):
        if len(self.world.windows) < _MOST_WINDOWS:
            self.launch(self.stopped(which) or self.new_id())

    @rule(which=ANY, to=st.none() | ANY)
    def clear_or_switch(self, which, to):
        window, other = self.window(which), None if to is None else self.stopped(to)
        if window.activity != "idle":
            return
        self.look()
        window.conversation.flush()
        if other:
            window.name = self.titles.get(other)
            window.open(other, shown_as="found")
        else:
            self.ledger.successors[window.id] = successor = self.new_id()
            self.names.move(window.id, successor)
            self.titles[successor] = window.name
            window.open(successor, shown_as="found", after_clear=True)
            window.conversation.add_prompt("/clear")
        window.hook("SessionStart")

    @rule(which=ANY)
    def go_on_under_a_new_id(self, which):
        window = self.window(which)
        if window.activity != "idle":
            return
        self.kill(self.world.windows.index(window), written=1, with_courier=False)
        earlier, later = window.client_id, f"1{next(self.world.numbers):07}-aaaa-4bbb-8ccc"
        if window.conversation.path.exists():
            shutil.copy(window.conversation.path, self.world.folder / f"{later}.jsonl")
        self.world.client_ids[window.id] = later
        self.world.continuations.append((earlier, later))
        self.launch(window.id)
        self.ledger.tally["new ids"] += 1

    @rule(which=ANY)
    def copy_the_records(self, which):
        window, root = self.window(which), Path(tempfile.mkdtemp(dir=self.world.folder))
        self.look()
        if window.conversation.path.exists():
            copy = str(shutil.copy(window.conversation.path, root))
            self.world.copies.append(
                Sighting(window.client_id, "stopped", str(root), transcript=copy)
            )

    @rule(which=ANY)
    def courier_dies(self, which):
        self.window(which).courier.end()

    @rule(by_restore=st.booleans())
    def replace_the_store(self, by_restore):
        """By an equal one, so that whatever goes to the old file afterwards is missed."""
        self.store.close()
        with self.world.running() as runtime:
            copy = backups.backup(runtime, str(self.world.folder / "copy.db")).path
            if by_restore:
                os.unlink(backups.restore(runtime, copy).moved_aside)
            else:
                os.replace(copy, runtime.store.path)
        self._open_store()
        self.ledger.tally["new stores"] += 1

    # Time

    @rule(by_s=st.sampled_from([365 * DAY_S, -365 * DAY_S]))
    def clock_is_wrong_for_a_pass(self, by_s):
        self.look()
        with self.world.running() as runtime:
            upkeep.prune_if_due(runtime)
        self.world.set_clock(by_s)
        with self.world.running() as runtime:
            upkeep.expire(runtime)
            upkeep.prune_if_due(runtime)
        self.world.set_clock(-by_s)

    @rule(seconds=st.sampled_from([0.5, 5, 70]))
    def wait(self, seconds):
        self.let_pass(seconds)
        self.meanwhile()

    def let_pass(self, seconds):
        for window in self.world.windows:
            window.wake()
        self.world.advance(seconds)

    @rule(by_s=st.sampled_from([8.3 * 3600, 2 * DAY_S, -3607.3]))
    def clock_jumps(self, by_s):
        self.look()
        self.let_pass(0.5)
        self.world.set_clock(by_s)

    def client_freezes(self, which):
        """In a way that peerpost cannot observe, so that it does make a repeat."""
        self.world.frozen = self.window(which)
        for _ in range(3):
            self.world.advance(3)
            self.meanwhile()
        self.world.frozen = None

    @rule(which=ANY)
    def client_hangs(self, which):
        """For much longer than the grace period. That must never cause a second copy."""
        window = self.window(which)
        for other in self.world.windows:
            if other is not window:
                other.wake()
        self.world.stalled.add(window.process.key)
        for _ in range(4):
            self.world.advance(3)
            self.meanwhile()
        self.world.stalled.clear()
