"""What senders were told and what models were given, to be set against the store."""

import itertools
from binascii import crc32
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import apsw

from tests.rig.simulation.conversation import whole_bodies

_STORED = """
    SELECT messages.id, body, recipient, state, evidence, changed_at,
        (SELECT min(detail) FROM events WHERE delivery = deliveries.id AND detail LIKE 'lost:%')
    FROM messages LEFT JOIN deliveries ON message = messages.seq
"""
_OPEN = "SELECT count(*) FROM deliveries WHERE state IN ('queued', 'held', 'offered')"
_MUST_BE_NONE = (
    "lost",
    "misdelivered",
    "false seen",
    "without a receipt",
    "stored twice or though refused",
    "given twice with no kill",
    "crashes",
    "damage to the store",
)
_REPEATS = ("offered again", "given twice to a model", "given twice to a mailbox")


@dataclass
class Sent:
    recipient: str
    checksum: int
    id: str | None = None  # None if the sender was killed before it could say, or was refused
    refused: bool = False


class Given(NamedTuple):
    """A whole message before a model that answered, or in a mailbox reader's hands."""

    message_id: str
    reader: str
    checksum: int
    at: float


def given_names(reader, context, fresh, at):
    """For the messages that the fresh pieces of the context have made whole."""
    bodies = dict(whole_bodies(context))
    last_pages = (piece for piece in fresh if piece.span[1] == piece.span[2])
    return [
        Given(piece.message_id, reader, crc32(bodies[piece.message_id].encode()), at)
        for piece in last_pages
        if piece.message_id in bodies
    ]


def connect(path):
    store = apsw.Connection(str(path))
    store.set_busy_timeout(120_000)
    return store


def unseen(store):
    return store.execute(_OPEN).get


class Books:
    def __init__(self, met_a_kill=None):
        """`met_a_kill`, where it is kept, has the ids of the only messages that may come twice."""
        self.met_a_kill = met_a_kill
        self.sent, self.given, self.crashes = {}, [], []
        self.happenings = Counter()
        self._numbers = itertools.count()

    def write(self, recipient, padding=0):
        """A body that names its entry."""
        number = next(self._numbers)
        body = f"letter {number} ünï 語\n{'and so on ' * (padding // 10)}end of {number}."
        self.sent[number] = Sent(recipient, crc32(body.encode()))
        return body, self.sent[number]

    def compare(self, path):
        store, found = connect(path), defaultdict(list, crashes=self.crashes)
        given, stored, causes = defaultdict(list), {}, Counter()
        for each in self.given:
            given[each.message_id].append(each)
        for message_id, body, recipient, state, evidence, changed_at, loss in store.execute(
            _STORED
        ):
            number = int(body.split()[1])
            sent = self.sent[number]
            right = [
                each.at
                for each in given[message_id]
                if (each.reader, each.checksum) == (sent.recipient, sent.checksum)
            ]
            readers = {recipient, *(each.reader for each in given[message_id])} - {None}
            findings = {
                "lost": not right,
                "misdelivered": readers - {sent.recipient},
                "false seen": state == "seen" and not any(at <= changed_at for at in right),
                "without a receipt": right and state != "seen",
                "stored twice or though refused": number in stored or sent.refused,
                "seen": state == "seen",
                "offered again": loss,
                "given twice to a model": len(right) > 1 and evidence != "ack",
                "given twice to a mailbox": len(right) > 1 and evidence == "ack",
            }
            is_excused = self.met_a_kill is None or message_id in self.met_a_kill
            findings["given twice with no kill"] = len(right) > 1 and not is_excused
            for finding in filter(findings.get, findings):
                found[finding].append(message_id)
            stored[number] = message_id
            if findings["given twice to a model"]:
                causes[loss] += 1
        found["accepted"] = [sent.id for sent in self.sent.values() if sent.id]
        found["lost"] += [s.id for n, s in self.sent.items() if s.id not in (None, stored.get(n))]
        checked = store.execute("PRAGMA integrity_check; PRAGMA foreign_key_check")
        found["damage to the store"] = [str(row) for row in checked if row != ("ok",)]
        store.close()
        return Verdict(self.happenings, found, causes)


class Verdict(NamedTuple):
    happenings: Counter
    found: dict
    causes: Counter  # why those that a model got twice were taken for lost

    @property
    def holds(self):
        return bool(self.found["seen"]) and not any(self.found[each] for each in _MUST_BE_NONE)

    def __str__(self):
        lines = [f"  {what:<44}{count:>8,}" for what, count in sorted(self.happenings.items())]
        for what in ("accepted", "seen", *_MUST_BE_NONE, *_REPEATS):
            examples = " ".join(self.found[what][:3]) if what in _MUST_BE_NONE else ""
            lines.append(f"  {what:<44}{len(self.found[what]):>8,}  {examples}".rstrip())
        lines += [f"  {count:,} given twice after '{why}'" for why, count in self.causes.items()]
        return "\n".join([*lines, "passed" if self.holds else "FAILED"])
