"""Whatever is written, changed and asked, the index gives the hits of a plain scan."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from peerpost.clients import passage_files
from peerpost.core.hits import Query
from peerpost.office import callers, searching
from peerpost.office.context import Office
from peerpost.store.search import finding, index
from tests.search.transcripts import Transcript

# Few letters, so that texts share trigrams; and those that fold oddly or mean something to FTS5.
TEXT = st.text("aabAB sßẞΣςﬃ語本😀\"'*-^%\\\n", min_size=1, max_size=40).filter(str.strip)
CHANGES = st.tuples(
    st.sampled_from(["append", "append", "rewrite", "truncate", "delete"]),
    st.integers(0, 2),
    st.lists(st.tuples(st.integers(1, 10**6), TEXT), min_size=1, max_size=5),
)


@pytest.fixture(params=["real bounds", "tiny bounds"])
def office(request, monkeypatch):
    """Tiny bounds make short texts cross pieces and batches, and take every way to candidates."""
    if request.param == "tiny bounds":
        for module in (index, finding):
            monkeypatch.setattr(module, "PIECE_CHARS", 7)
            monkeypatch.setattr(module, "OVERLAP_CHARS", 4)
        monkeypatch.setattr(finding, "_FEW_CANDIDATES", 3)
        monkeypatch.setattr(finding, "_NEWEST_PIECES", 4)
        monkeypatch.setattr(passage_files, "_BATCH_BYTES", 500)
    made = Office()
    yield made
    made.close()


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(changes=st.lists(CHANGES, min_size=1, max_size=5), data=st.data())
def test_the_index_agrees_with_a_plain_scan(home, office, changes, data):
    shutil.rmtree(home.path / ".claude", ignore_errors=True)
    sessions, caller = [Transcript(home) for _ in range(3)], callers.of_command(office)
    said = {session.id: [] for session in sessions}
    for change, number, rows in changes:
        session = sessions[number]
        apply(session, said[session.id], change, rows)
        everything = [(at, id_, text) for id_, own in said.items() for at, text, _ in own]
        for _ in range(3):
            source = data.draw(st.sampled_from([text for *_, text in everything + rows]))
            start = data.draw(st.integers(0, len(source) - 1))
            text = source[start : start + data.draw(st.integers(1, 20))]
            text = data.draw(st.sampled_from([text, text.upper(), text[::-1]]))
            if not text.strip():
                continue
            found = searching.search(office, caller, Query(text, limit=1000)).hits
            scanned = [
                (at, id_) for at, id_, each in everything if text.casefold() in each.casefold()
            ]
            assert sorted((hit.at, hit.session.id) for hit in found) == sorted(scanned)
            assert [hit.at for hit in found] == sorted((at for at, _ in scanned), reverse=True)
            assert all(text.casefold() in h.text[slice(*h.match)].casefold() for h in found)


def apply(session, said, change, rows):
    new = [(at, text, session.message(text, at=at)) for at, text in rows]
    kept = {"append": said + new, "rewrite": new + said[1:], "truncate": said[: len(said) // 2]}
    said[:] = kept.get(change, [])
    session.path.write_bytes(b"".join(line for *_, line in said))
    if change == "delete":
        session.path.unlink()
