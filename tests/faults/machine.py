"""The moves of the property test, and what must hold after each and at the end."""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import ClassVar

import apsw
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from peerpost.core.errors import Refused
from peerpost.office import callers, presence, receipts, sending
from tests.faults.plain_model import DAY_S, Ledger, Names
from tests.faults.window import Window
from tests.faults.world import Killed, World

NAMES = st.sampled_from(["api", "web", "db"])
ANY = st.integers(0, 5)
KINDS = st.sampled_from(["plain", "quiet", "long", "long quiet", "expiring"])
OUTCOMES = st.sampled_from(["answer", "tool", "inbox", "adopt", "escape", "error"])
# At which of its next statements peerpost is killed, or another process gets in between.
INTERRUPTIONS = st.one_of(
    st.none(),
    st.tuples(st.just("kill"), st.integers(1, 12)),
    st.tuples(st.just("race"), st.integers(1, 50)),
)
_MOST_WINDOWS = 3
IN_MEMORY = "/dev/shm"  # on a disk, the syncs would take most of the time
_DELIVERIES = """
    SELECT messages.id, recipient, state, reason, notes,
        (SELECT count(*) FROM events WHERE delivery = deliveries.id AND state = 'seen')
    FROM messages LEFT JOIN deliveries ON message = messages.seq
"""


class Mail(RuleBasedStateMachine):
    # Over all runs, so that a test can tell that the faults did happen.
    tally: ClassVar = Counter()

    def __init__(self):
        super().__init__()
        self.world = World(Path(tempfile.mkdtemp(dir=IN_MEMORY)))
        self.names, self.ledger = Names(), Ledger()
        self.sessions, self.titles = [], {}
        with self.world.running() as office:
            self.profile = office.profiles()[0]
            self.senders = [callers.of_command(office, name) for name in ("ann", "ben")]
            self.store = apsw.Connection(office.store.path)
        self.store.exec_trace = None

    def teardown(self):
        try:
            if sys.exception() is None and self.sessions:
                self.faults_stop()
                Mail.tally += self.ledger.tally
        finally:
            self.store.close()
            self.world.close()
            shutil.rmtree(self.world.folder)

    def window(self, which):
        if not self.world.windows:
            self.resume(which)
        return self.world.windows[which % len(self.world.windows)]

    def look(self):
        """Names are decided when they are noticed, so each change is noticed before the next."""
        with self.world.running() as office:
            presence.scan(office)

    def new_id(self):
        self.sessions.append(f"0000000{len(self.sessions)}-aaaa-4bbb-8ccc-dddddddddddd")
        return self.sessions[-1]

    def stopped(self, which):
        running = {window.id for window in self.world.windows}
        ids = [id_ for id_ in self.sessions if id_ not in running and self.is_resumable(id_)]
        return ids[which % len(ids)] if ids else None

    def is_resumable(self, session_id):
        return (self.world.folder / f"{session_id}.jsonl").exists()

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
        with self.world.running() as office:
            receipts.tend_all(office)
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

    # Mail

    @rule(
        sender=st.integers(0, 1),
        to=ANY | st.tuples(NAMES, st.booleans()),
        count=st.integers(1, 3),
        kind=KINDS,
        interruption=INTERRUPTIONS,
    )
    def send(self, sender, to, count, kind, interruption):
        for _ in range(count):
            address, meant = self.addressed(to)
            number = next(self.world.numbers)
            draft = sending.Draft(
                address,
                f"text {number} [peerpost:{'0' * 16} end] " * (600 if "long" in kind else 1),
                wake="quiet" not in kind,
                key=str(number),
                expires_s=30 if kind == "expiring" else 30 * DAY_S,
            )
            self.send_until_answered(self.senders[sender], draft, meant, interruption)

    @rule(which=ANY, kind=KINDS, types=st.booleans(), outcomes=st.lists(OUTCOMES, max_size=2))
    def send_into_a_turn(self, which, kind, types, outcomes):
        """Two moves in one, so that short runs reach the faults that need mail in flight."""
        self.send(0, self.sessions.index(self.window(which).id), 1, kind, None)
        self.turn(which, types, outcomes, None)

    def addressed(self, to):
        if isinstance(to, int):
            return (session_id := self.sessions[to % len(self.sessions)]), {session_id}
        name, is_bare = to
        meant = self.names.answering(name, self.world.now())
        if is_bare:
            return name, meant | {w.id for w in self.world.windows if w.name == name}
        return f"{name}.{self.profile}", meant

    def send_until_answered(self, caller, draft, meant, interruption):
        """A sender that was killed tries again with the same key."""
        outcomes = []

        def attempt():
            with self.world.running() as office:
                presence.scan(office)
                try:
                    outcomes.append(sending.send(office, caller, draft))
                except Refused as refusal:
                    outcomes.append(refusal.code)

        # No other process may offer it before the ledger knows its id.
        self.interrupted(
            interruption if interruption and interruption[0] == "kill" else None, attempt
        )
        if not outcomes:
            attempt()
        (outcome,), running = outcomes, {window.id for window in self.world.windows}
        if len(meant) != 1:
            assert outcome == ("ambiguous" if meant else "unknown-address")
        elif not (meant <= running or self.is_resumable(*meant)):
            assert outcome == "stopped"
        else:
            assert outcome not in ("ambiguous", "unknown-address", "stopped")
            ends = self.world.now() + draft.expires_s
            self.ledger.accept(
                outcome, caller.id, *meant, draft.text, wakes=draft.wake, expires_at=ends
            )
            self.interrupted(interruption, lambda: self.hand_over(caller, outcome))

    def hand_over(self, caller, message_id):
        with self.world.running() as office:
            presence.scan(office)
            receipts.after_send(office, caller, message_id)
        for window in self.world.windows:
            window.run_courier()

    @rule(which=ANY)
    def cancel(self, which):
        if message_id := next(iter(list(self.ledger.letters)[::-1][which:]), None):
            with self.world.running() as office:
                try:
                    receipts.cancel(office, self.senders[0], message_id)
                    self.ledger.letters[message_id].cancelled = True
                except Refused as refusal:
                    assert refusal.code == "too-late"  # noqa: PT017 - either outcome is right

    @rule(interruption=INTERRUPTIONS)
    def ask_for_status(self, interruption):
        def tend():
            with self.world.running() as office:
                receipts.tend_all(office)

        self.interrupted(interruption, tend)

    @rule(which=ANY, interruption=INTERRUPTIONS)
    def courier_runs(self, which, interruption):
        self.interrupted(interruption, self.window(which).run_courier)

    # Turns

    @rule(which=ANY, types=st.booleans(), outcomes=st.lists(OUTCOMES, max_size=3), by=INTERRUPTIONS)
    def turn(self, which, types, outcomes, by):
        window = self.window(which)

        def go_on():
            window.type() if types else window.wake()
            for outcome in outcomes:
                window.step(outcome)

        self.interrupted(by, go_on)

    @rule(which=ANY)
    def compact(self, which):
        window = self.window(which)
        window.compact()
        window.hook("SessionStart")

    @rule(which=ANY, mishaps=st.lists(st.sampled_from(["swallow", "refuse"]), max_size=3))
    def lose_offers(self, which, mishaps):
        self.window(which).mishaps = mishaps

    @rule()
    def hold_or_release(self):
        self.world.inbound = "hold" if self.world.inbound == "accept" else "accept"

    # Time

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

    @rule(which=ANY)
    def client_hangs(self, which):
        """For longer than the grace period, so that its proof comes late."""
        window = self.window(which)
        for letter in self.ledger.letters.values():
            letter.may_repeat |= window.id in letter.readers
        for other in self.world.windows:
            if other is not window:
                other.wake()
        window.hangs = True
        self.world.advance(5)
        self.meanwhile()
        window.hangs = False

    # What must hold

    @invariant()
    def receipts_are_true(self):
        rows = self.store.execute(_DELIVERIES).fetchall()
        assert sorted(row[0] for row in rows) == sorted(self.ledger.letters), (
            "not what was accepted"
        )
        for message_id, recipient, state, reason, _, times_seen in rows:
            letter = self.ledger.letters[message_id]
            assert recipient in letter.readers, "stored for another session"
            assert times_seen == (state == "seen"), "not seen exactly once"
            if state == "seen":
                assert recipient in letter.answered_in, "a false seen"
                self.ledger.seen.add(message_id)
            elif state == "expired":
                assert reason
            else:
                assert (state == "cancelled") == letter.cancelled
                assert state != "refused"

    def faults_stop(self):
        """Each session in turn is resumed and left in peace, and then its person types."""
        self.world.inbound = "accept"
        for window in self.world.windows:
            window.mishaps = []
        self.drain(self.world.windows)
        for session_id in {recipient for _, recipient, *_ in self.unended()}:
            if self.is_resumable(session_id):
                window = self.launch(session_id)
                self.drain([window])
                self.kill(self.world.windows.index(window), written=1, with_courier=False)
        for message_id, recipient, state, *_ in self.unended():
            assert not self.is_resumable(recipient), f"lost: {message_id} is still {state}"
        self.receipts_are_true()
        self.ledger.tally["seen"] = len(self.ledger.seen)

    def drain(self, windows):
        ids = {window.id for window in windows}
        for is_typing in (False, True):
            for _ in range(12):
                for window in windows:
                    if is_typing:
                        window.reconnect()
                        window.type()
                    for _ in range(3):
                        window.step()
                self.wait(5)
                waiting = [row for row in self.unended() if row[1] in ids]
                if not waiting:
                    return
            for message_id, _, state, *_ in waiting:
                assert not is_typing, f"lost: {message_id} is still {state}"
                wakes = self.ledger.letters[message_id].wakes
                assert state == "offered" or not wakes or self.is_stalled(message_id), "no wake"

    def is_stalled(self, message_id):
        told = "SELECT 1 FROM notices WHERE code = 'stalled' AND instr(text, ?)"
        return bool(self.store.execute(told, (message_id,)).fetchall())

    def unended(self):
        rows = self.store.execute(_DELIVERIES).fetchall()
        return [row for row in rows if row[2] in ("queued", "held", "offered")]
