"""The moves of the property test that concern mail, and what must hold."""

import re
import sys
from collections import Counter
from typing import ClassVar

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from peerpost.actions import writing
from peerpost.actions.calls import Call
from peerpost.core.errors import Refused
from peerpost.core.records import Draft
from peerpost.delivery import delivering, task_checks
from peerpost.mail import sending
from peerpost.sessions import presence
from peerpost.sessions.roster import Describer
from tests.rig.simulation.plain_model import DAY_S
from tests.rig.simulation.sessions import ANY, NAMES, Sessions

KINDS = st.sampled_from(["plain", "quiet", "long", "long quiet", "expiring", "ask", "ask"])
OUTCOMES = st.sampled_from(["answer", "tool", "inbox", "adopt", "escape", "error"])
# At which of its next statements peerpost is killed, or another process gets in between.
INTERRUPTIONS = st.one_of(
    st.none(),
    st.tuples(st.just("kill"), st.integers(1, 12)),
    st.tuples(st.just("race"), st.integers(1, 50)),
)
_DELIVERIES = """
    SELECT messages.id, recipient, state, reason, notes,
        (SELECT count(*) FROM events WHERE delivery = deliveries.id AND state = 'seen')
    FROM messages LEFT JOIN deliveries ON message = messages.seq
"""


class Mail(Sessions):
    # Over all runs, so that a test can tell that the faults did happen.
    tally: ClassVar = Counter()

    def __init__(self):
        super().__init__()
        self.probes = set()
        self.asks = {}  # by id: what its receipt said

    def teardown(self):
        try:
            if sys.exception() is None and self.sessions:
                self.faults_stop()
                Mail.tally += self.ledger.tally
        finally:
            super().teardown()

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
            draft = Draft(
                address,
                f"text {number} [peerpost:{'0' * 16} end] " * (600 if "long" in kind else 1),
                wake="quiet" not in kind,
                asks=kind == "ask",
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
            with self.world.running() as runtime:
                snapshot = presence.scan(runtime)
                try:
                    outcomes.append(sending.accept(runtime, snapshot, caller, draft))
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
                outcome,
                ("ann", "ben")[self.senders.index(caller)],
                *meant,
                draft.text,
                wakes=draft.wake,
                expires_at=ends,
            )
            if draft.asks:
                self.asks[outcome] = "running" if meant <= running else "stopped"
            self.interrupted(interruption, lambda: self.hand_over(caller, outcome))

    def hand_over(self, caller, message_id):
        with self.world.running() as runtime:
            snapshot = presence.scan(runtime)
            delivering.hand_over(runtime, snapshot, message_id)
        for window in self.world.windows:
            window.run_courier()

    @rule(which=ANY)
    def cancel(self, which):
        plain = [each for each in self.ledger.letters if each not in self.asks]
        if message_id := next(iter(plain[::-1][which:]), None):
            with self.world.running() as runtime:
                try:
                    writing.cancel(Call(runtime, "ann"), message_id)
                    self.ledger.letters[message_id].cancelled = True
                except Refused as refusal:
                    assert refusal.code == "too-late"  # noqa: PT017 - either outcome is right

    @rule(interruption=INTERRUPTIONS)
    def ask_for_status(self, interruption):
        def tend():
            with self.world.running() as runtime:
                delivering.deliver_all(runtime, presence.scan(runtime))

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
                assert letter.expires_at <= self.latest_believable, "expired by a wrong clock"
            else:
                assert (state == "cancelled") == letter.cancelled
                assert state != "refused"

    @property
    def latest_believable(self):
        return self.world.now() + self.world.set_back_s

    def faults_stop(self):
        """Each session in turn is resumed and left in peace, and then its person types."""
        self.world.inbound = "accept"
        for window in self.world.windows:
            window.mishaps = []
        self.what_is_shown_as_wake_wakes()
        self.drain(self.world.windows)
        for session_id in {recipient for _, recipient, *_ in self.unended()}:
            if self.is_resumable(session_id):
                window = self.launch(session_id)
                self.drain([window])
                self.kill(self.world.windows.index(window), written=1, with_courier=False)
        for message_id, recipient, state, *_ in self.unended():
            assert not self.is_resumable(recipient), f"lost: {message_id} is still {state}"
        self.receipts_are_true()
        self.every_task_ends_aloud()
        self.ledger.seen -= self.probes
        self.ledger.tally["seen"] = len(self.ledger.seen)

    @rule(interruption=INTERRUPTIONS)
    def askers_look(self, interruption=None):
        def look():
            for sender in self.senders:
                with self.world.running() as runtime:
                    task_checks.check(runtime, sender.id)

        self.interrupted(interruption, look)

    def every_task_ends_aloud(self):
        """No model ever replies, so each asker must be told that none is coming."""
        for _ in range(3 if self.asks else 0):
            for window in self.world.windows:
                for _ in range(3):
                    window.step()
            self.wait(61)
            self.askers_look()
        told = " ".join(
            text
            for (text,) in self.store.execute(
                "SELECT text FROM notices WHERE session IN (?, ?)", [s.id for s in self.senders]
            )
        )
        running = {window.id for window in self.world.windows}
        counted = sum(map(int, re.findall(r"The same goes for (\d+) more", told)))
        for message_id, recipient, task in self.store.execute(
            "SELECT message_id, recipient, task FROM mail WHERE asks"
        ).fetchall():
            assert task == "unanswered" or recipient not in running, "open, with an idle recipient"
            was_on_receipt = task == "open" and self.asks[message_id] == "stopped"
            counted -= not (message_id in told or was_on_receipt)
            assert counted >= 0, "a silent task"
            self.ledger.tally[f"{task} tasks"] += 1

    def what_is_shown_as_wake_wakes(self):
        """With no keystroke, and with nobody asking after the message."""
        for window in self.world.windows:
            with self.world.running() as runtime:
                snapshot = presence.scan(runtime)
                if Describer(runtime, snapshot)(window.id).reach != "wake":
                    continue
            self.send(0, self.sessions.index(window.id), 1, "plain", None)
            letter = list(self.ledger.letters.values())[-1]
            for _ in range(60):
                if letter.answered_in:
                    break
                window.step()
                self.let_pass(1)
                window.run_courier()
            assert letter.answered_in, "a false wake"
            self.ledger.tally["wakes"] += 1
            self.probes.add(list(self.ledger.letters)[-1])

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
                self.wait(5 if self.is_settling_fast() else 3600)
                waiting = [row for row in self.unended() if row[1] in ids]
                if not waiting:
                    return
            for message_id, _, state, *_ in waiting:
                assert not is_typing, f"lost: {message_id} is still {state}"
                wakes = self.ledger.letters[message_id].wakes
                assert state == "offered" or not wakes or self.is_stalled(message_id), "no wake"

    def is_settling_fast(self):
        """A clock that has jumped is believed only later, and refusals are retried seldom."""
        slow = """
            SELECT 1 FROM chores WHERE name = 'clock-jump'
            UNION ALL SELECT 1 FROM offers WHERE may_be_refused
            GROUP BY delivery HAVING count(*) > 2
        """
        is_in_flight = "SELECT 1 FROM offers WHERE status IN ('sent', 'accepted')"
        return self.store.execute(is_in_flight).get or not self.store.execute(slow).get

    def is_stalled(self, message_id):
        told = "SELECT 1 FROM notices WHERE code = 'stalled' AND instr(text, ?)"
        return bool(self.store.execute(told, (message_id,)).fetchall())

    def unended(self):
        rows = self.store.execute(_DELIVERIES).fetchall()
        return [row for row in rows if row[2] in ("queued", "held", "offered")]
