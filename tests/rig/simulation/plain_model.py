"""What should be true, in dictionaries: who has which name, and who was given which message."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.rig.simulation.conversation import pieces_in, whole_bodies

DAY_S = 86_400


class Names:
    def __init__(self):
        self.holders = {}
        self._former = {}  # name: (session, when it stops working)

    def give(self, session, name, now, running):
        holder = self.holders.get(name)
        if holder not in (None, session) and holder in running:
            return
        for old in [old for old, owner in self.holders.items() if owner == session]:
            self._former[old] = (self.holders.pop(old), now + DAY_S)
        self._former.pop(name, None)
        self.holders[name] = session

    def move(self, session, successor):
        self.holders = {n: successor if s == session else s for n, s in self.holders.items()}
        self._former = {
            n: (successor if s == session else s, end) for n, (s, end) in self._former.items()
        }

    def answering(self, name, now):
        session, end = self._former.get(name, (None, 0))
        return {self.holders.get(name) or (session if now < end else None)} - {None}


@dataclass
class Letter:
    sender: str
    body: str
    wakes: bool
    expires_at: float
    readers: list  # the session that was meant, then those that may have adopted it
    number: int
    offers: int = 0
    cancelled: bool = False
    answered_in: set = field(default_factory=set)


class Ledger:
    """Its checks run as text reaches the client and the model."""

    def __init__(self):
        self.letters = {}
        self.successors = {}
        self.seen = set()
        self.tally = Counter()
        self._foreign = set()  # (session, token) of frames that a fork copied

    def accept(self, message_id, sender, recipient, body, *, wakes, expires_at):
        number = len(self.letters) + 1
        self.letters[message_id] = Letter(sender, body, wakes, expires_at, [recipient], number)

    def fork(self, session, pieces):
        self._foreign |= {(session, piece.token) for piece in pieces}

    def may_adopt(self, session):
        for letter in self.letters.values():
            heirs = set(letter.readers)
            while more := {self.successors.get(heir) for heir in heirs} - heirs - {None}:
                heirs |= more
            if session in heirs:
                letter.readers.append(session)

    def handed_over(self, session, text):
        for piece in pieces_in(text):
            letter = self.letters[piece.message_id]
            assert session in letter.readers, f"misdelivered: {piece.facts}"
            assert piece.facts.startswith(f"from {letter.sender}."), f"wrong sender: {piece.facts}"
            assert not letter.cancelled, "offered after it was cancelled"
            assert piece.message_id not in self.seen, "offered after it was seen"
            if piece.span[0] == 0 and len(letter.readers) == 1:
                assert piece.is_repeat or not letter.offers, "a repeat does not say that it is one"
                letter.offers += 1
            self.tally["repeats"] += piece.is_repeat
            self.tally["pages"] += piece.span[0] > 0

    def answered(self, session, pieces):
        pieces = [piece for piece in pieces if (session, piece.token) not in self._foreign]
        self._check_order(pieces)
        copies = Counter()
        for message_id, body in whole_bodies(pieces):
            letter = self.letters[message_id]
            assert session in letter.readers, "a model got another session's mail"
            assert body == letter.body, "the body was altered"
            letter.answered_in.add(session)
            copies[message_id] += 1
            is_excused = len(letter.readers) > 1
            assert copies[message_id] == 1 or is_excused, "a needless repeat"

    def _check_order(self, pieces):
        latest = defaultdict(int)
        for piece in pieces:
            letter = self.letters[piece.message_id]
            is_first = piece.span[0] == 0 and not piece.is_repeat
            if is_first and len(letter.readers) == 1:
                assert letter.number > latest[letter.sender], "first offers out of order"
                latest[letter.sender] = letter.number
