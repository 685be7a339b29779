"""What OpenCode's database proves, and what of it is read."""

from contextlib import closing

import apsw
import pytest

from peerpost.actions.calls import open_runtime
from peerpost.clients.opencode import database
from peerpost.core import envelope
from tests.rig import opencode_records
from tests.rig.scripts import listed

TOKEN = "0123456789abcdef"
FRAME = envelope.frame(envelope.Letter("m1", "ann", "id", 0, "the body"), TOKEN).text
PROMPT = [{"role": "user"}, [{"type": "text", "text": "hello"}]]
MAIL = [{"role": "user"}, [{"type": "text", "text": FRAME, "synthetic": True}]]
SAID = [{"type": "step-start"}, {"type": "text", "text": "ok"}]
FETCHED = [{"type": "step-start"}, {"type": "tool", "state": {"output": FRAME}}]
OMITTED = {"type": "text", "ignored": True, "metadata": {"peerpostOmitted": [TOKEN]}}


def answer(to, parts=SAID, **info):
    return [{"role": "assistant", "parentID": f"msg_{to}"} | info, parts]


def compaction(place, **kept):
    asking = [{"role": "user"}, [{"type": "compaction"} | kept]]
    return [asking, answer(place, summary=True, finish="stop")]


CASES = {
    "answered": ([MAIL, answer(0)], ["recorded", "answered"]),
    "stored during a request": ([PROMPT, MAIL, answer(0)], ["recorded"]),
    "an error in the stream": (
        [MAIL, answer(0, SAID[:1], error={"name": "E"})],
        ["recorded", "error"],
    ),
    "for the window only": ([[MAIL[0], [MAIL[1][0] | {"ignored": True}]], answer(0)], []),
    "echoed by the model": ([PROMPT, answer(0, [*SAID, *MAIL[1]]), answer(0)], []),
    "in a tool's result": ([PROMPT, answer(0, FETCHED)], ["recorded"]),
    "and then answered": ([PROMPT, answer(0, FETCHED), answer(0)], ["recorded", "answered"]),
    "filtered": ([[MAIL[0], [*MAIL[1], OMITTED]], answer(0)], ["recorded", "dropped"]),
    "summarized away": (
        [MAIL, *compaction(1), PROMPT, answer(3)],
        ["recorded", "dropped", "compacted"],
    ),
    "kept beside a summary": (
        [MAIL, *compaction(1, tail_start_id="msg_0"), PROMPT, answer(3)],
        ["recorded", "compacted", "answered"],
    ),
}


@pytest.fixture
def path(home):
    return home.path / ".local/share/opencode/opencode.db"


@pytest.mark.parametrize(("messages", "shown"), CASES.values(), ids=CASES)
def test_each_event_is_reported_once(path, messages, shown):
    transcript, digests = opencode_records.write(path, messages), {TOKEN: envelope.digest(FRAME)}
    with closing(open_runtime()) as runtime:
        proof = runtime.client("opencode").proof
        report = proof.prove(transcript, None, digests)
        assert [event.kind for event in report.events] == shown
        assert not proof.prove(transcript, report.bookmark, digests).events


def test_no_other_table_can_be_read(path):
    opencode_records.write(path, [])
    with pytest.raises(OSError, match="prohibited"), database.opened(str(path)) as db:
        db.execute("SELECT value FROM credential").fetchall()


def test_a_stopped_session_is_renamed_unreadable_and_deleted(home, path):
    def change(statement):
        with closing(apsw.Connection(str(path))) as db:
            db.execute(statement)
        return listed(home, "ses_abc", "--all")

    opencode_records.write(path, [PROMPT])
    assert listed(home, "ses_abc", "--all")["nickname"] is None
    assert change("UPDATE session SET title = 'API'")["nickname"].startswith("api.")
    assert change("ALTER TABLE session RENAME TO other")["reach"] == "on-resume"
    assert "no such table" in home.json("who")["problems"][0]["message"]
    gone = change("ALTER TABLE other RENAME TO session; DELETE FROM session")
    assert "nothing to resume" in gone["why"]
