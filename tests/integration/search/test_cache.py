"""A courier keeps its listing between searches. It must find what a fresh search would."""

import json
from contextlib import ExitStack, closing

import pytest

from peerpost.actions import searching
from peerpost.actions.calls import Call, open_runtime
from peerpost.core.hits import Query
from peerpost.transcript_search.cache import SearchCache
from tests.rig.transcripts import Transcript, configure, index_bytes, texts
from tests.rig.waiting import until


class Searcher:
    def __init__(self, runtime):
        self._runtime, self._cache = runtime, SearchCache()

    def texts(self, text, afterwards=None):
        options = {"cache": self._cache, "afterwards": afterwards}
        found = searching.search(Call(self._runtime), Query(text), **options)
        assert (found.coverage.pending, found.coverage.unreadable) == (0, ())
        return sorted(hit.text for hit in found.hits)

    def settle(self):
        """Search until the listing is one that is kept."""
        self.texts("anything")
        library = self._runtime.client("claude-code").transcripts
        until(lambda: len({self._cache.of("claude-code", library) for _ in range(2)}) == 1)


@pytest.fixture
def session(home):
    made = Transcript(home, "needle one")
    made.settle()
    return made


@pytest.fixture
def searcher(session):
    with closing(open_runtime()) as runtime:
        made = Searcher(runtime)
        made.settle()
        yield made


def test_what_is_appended_or_overwritten_counts_at_once(searcher, session):
    session.say("needle two")
    session.settle()
    assert searcher.texts("needle") == ["needle one", "needle two"]
    session.path.write_bytes(session.path.read_bytes().replace(b"needle one", b"XXXXXX one"))
    session.settle()
    assert searcher.texts("needle") == ["needle two"]


@pytest.mark.parametrize("place", ["beside it", "another project", "another root"])
def test_a_new_session_is_found(home, searcher, place):
    where = {
        "another project": {"cwd": home.folder("other")},
        "another root": {"root": ".claude-work"},
    }
    Transcript(home, "needle two", **where.get(place, {}))
    assert searcher.texts("needle") == ["needle one", "needle two"]


def test_a_second_subagent_is_found(searcher, session):
    folder = session.path.with_suffix("") / "subagents"
    folder.mkdir(parents=True)
    (folder / "agent-a.jsonl").write_bytes(session.message("first helper"))
    searcher.settle()
    (folder / "agent-b.jsonl").write_bytes(session.message("second helper"))
    assert searcher.texts("helper") == ["first helper", "second helper"]


def test_a_subagent_whose_file_named_no_parent_at_first_is_found(searcher, session):
    path = session.path.with_name("agent-old.jsonl")
    path.touch()
    searcher.settle()
    path.write_bytes(session.message("late helper"))
    assert searcher.texts("helper") == ["late helper"]


def test_a_deleted_session_leaves_the_index_before_the_answer(home, searcher, session):
    session.path.unlink()
    with ExitStack() as afterwards:
        assert searcher.texts("needle", afterwards) == []
        assert b"needle" not in index_bytes(home)


def test_a_new_setting_counts(home, searcher):
    configure(home, f"search_exclude = [{json.dumps(str(home.project))}]")
    assert searcher.texts("needle") == []


def test_an_index_that_another_process_rebuilt_is_read_anew(home, searcher):
    Transcript(home, "needle two", cwd=home.folder("other"))
    assert len(texts(home, "needle", "--rebuild")) == 2
    assert searcher.texts("needle") == ["needle one", "needle two"]
    (home.state / "search.db").unlink()
    assert searcher.texts("needle") == ["needle one", "needle two"]


def test_text_whose_commit_never_came_is_read_again(searcher, session, monkeypatch):
    session.say("needle two")
    session.settle()
    with monkeypatch.context() as patch:
        patch.setattr("peerpost.transcript_search.index.Index.finish_turn", lambda _: None)
        assert searcher.texts("two") == ["needle two"]
    assert searcher.texts("needle") == ["needle one", "needle two"]
