"""Whatever is written, changed and asked, the index gives the hits of a plain scan."""

import random

import pytest

from peerpost.actions import searching
from peerpost.actions.calls import Call, open_runtime
from peerpost.clients.kit import passage_files
from peerpost.core.hits import Query
from peerpost.transcript_search import finding, index, trigrams
from peerpost.transcript_search.cache import SearchCache
from tests.rig.transcripts import Transcript

# Few letters, so that texts share trigrams; and those that fold oddly or mean something to FTS5.
LETTERS = "aaabbAB sßẞΣςﬃ語本😀\"'*-^%\\\n"
CHANGES = ("append", "append", "append", "rewrite", "truncate", "delete")


@pytest.fixture(params=["real bounds", "tiny bounds"])
def runtime(request, monkeypatch):
    """Tiny bounds make short texts cross pieces and batches, and take every way to candidates."""
    if request.param == "tiny bounds":
        for module in (index, finding):
            monkeypatch.setattr(module, "PIECE_CHARS", 7)
            monkeypatch.setattr(module, "OVERLAP_CHARS", 4)
        monkeypatch.setattr(index, "_COUNT_EVERY", 3)
        monkeypatch.setattr(trigrams, "_RAREST", 1)
        monkeypatch.setattr(finding, "_FEW_CANDIDATES", 3)
        monkeypatch.setattr(finding, "_NEWEST_PIECES", 4)
        monkeypatch.setattr(passage_files, "BATCH_BYTES", 500)
    made = open_runtime()
    yield made
    made.close()


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_the_index_agrees_with_a_plain_scan(home, runtime, seed):
    chance = random.Random(seed)
    cache = SearchCache()  # kept from one search to the next, as a courier does
    said, written = {Transcript(home): [] for _ in range(3)}, []
    for _ in range(25):
        session = chance.choice(list(said))
        written += (texts := [some_text(chance) for _ in range(chance.randint(1, 6))])
        new = [(chance.randint(1, 300), text) for text in texts]
        change(session, said[session], chance.choice(CHANGES), new)
        for text in filter(str.strip, (some_query(chance, written) for _ in range(8))):
            found = searching.search(
                Call(runtime),
                Query(text, limit=1000),
                cache=chance.choice([cache, cache, None]),
            ).hits
            scanned = [
                (at, each.id)
                for each, rows in said.items()
                for at, passage, _ in rows
                if text.casefold() in passage.casefold()
            ]
            assert sorted((hit.at, hit.session.id) for hit in found) == sorted(scanned), text
            assert [hit.at for hit in found] == sorted((at for at, _ in scanned), reverse=True)
            assert all(text.casefold() in h.text[slice(*h.match)].casefold() for h in found)


def some_text(chance):
    return "".join(chance.choices(LETTERS, k=chance.randint(0, 60))) + chance.choice("a語ß")


def some_query(chance, written):
    """Mostly a part of what was written lately, which may be gone by now."""
    source = chance.choice(written[-30:])
    start = chance.randrange(len(source))
    text = source[start : start + chance.choice([1, 2, 3, 4, 7, 12, 30])]
    return chance.choice([text, text.upper(), text.lower(), text[::-1]])


def change(session, rows, how, new):
    added = [(at, text, session.message(text, at=at)) for at, text in new]
    kept = {"append": rows + added, "rewrite": added + rows[1:], "truncate": rows[: len(rows) // 2]}
    rows[:] = kept.get(how, [])
    session.path.write_bytes(b"".join(line for *_, line in rows))
    if how == "delete":
        session.path.unlink()
