"""The index follows the transcripts, whatever happens to either."""

import os
import re
import signal
import subprocess
from contextlib import closing

import apsw
import pytest

import peerpost
from peerpost.transcript_search import index, indexing
from tests.rig import rpc
from tests.rig.home import PEERPOST
from tests.rig.terminal import Terminal
from tests.rig.transcripts import Transcript, agent, hits, index_bytes, inside, texts
from tests.rig.waiting import until


def test_an_edit_in_the_middle_that_keeps_size_and_date_is_noticed(home):
    session = Transcript(home, "key is hunter2-secret", "padding " * 500)
    session.settle()
    assert hits(home, "hunter2-secret")
    before = session.path.stat()
    session.path.write_bytes(session.path.read_bytes().replace(b"hunter2-secret", b"X" * 14))
    os.utime(session.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not hits(home, "hunter2-secret")
    assert hits(home, "is XXXX")
    assert b"hunter2" not in index_bytes(home)


def test_a_deleted_transcript_leaves_the_file_even_while_another_process_has_it_open(home):
    session = Transcript(home, "key is hunter2-secret")
    assert hits(home, "hunter2")
    assert b"hunter2" in index_bytes(home)
    other = apsw.Connection(str(home.state / "search.db"))
    assert other.execute("SELECT count(*) FROM texts").get == 1
    session.path.unlink()
    assert not hits(home, "hunter2")
    assert other.execute("SELECT count(*) FROM trigram_uses").get == 0
    assert b"hunter2" not in index_bytes(home)
    other.close()


# No character comes twice, and none is in a path, so each stands for the trigrams that hold it.
SECRET = "".join(map(chr, range(0x1F600, 0x1F640)))


def traces(home):
    """The trigrams are stored with their common beginnings cut off, so look for single signs."""
    data = index_bytes(home)
    return [sign for sign in SECRET if sign.encode() in data]


@pytest.mark.parametrize("how", ["deleted", "edited", "cut", "an output", "half a line"])
def test_no_fragment_of_deleted_text_stays(home, how):
    reader, kept = agent(home, "reader"), Transcript(home, *(f"filler {n}" for n in range(300)))
    session = Transcript(home, "first", cwd=home.folder("payroll"))
    start, output = session.path.read_bytes(), session.output(SECRET * (how == "an output"))
    line = session.message(SECRET + " and more")
    session.append({"an output": b"", "half a line": line[:-5]}.get(how, line))
    assert hits(home, SECRET[10:20])
    assert len(traces(home)) == len(SECRET)
    with closing(apsw.Connection(str(home.state / "search.db"))) as other:  # it keeps the log
        assert other.execute("SELECT count(*) FROM texts").get
        output.write_text("gone")
        session.path.write_bytes(start + session.message("XXX") * (how == "edited"))
        if how == "deleted":
            session.path.unlink()
        # A search that does not cover that session removes it too.
        assert hits(home, "filler 299", **inside(reader))[0]["session"]["id"] == kept.id
        assert traces(home) == []


def test_what_a_reader_kept_in_the_log_goes_at_the_following_search(home, monkeypatch):
    monkeypatch.setattr(index, "_COUNT_EVERY", 1)
    session = Transcript(home, SECRET)
    peerpost.search("x")
    with closing(apsw.Connection(str(home.state / "search.db"))) as other:
        assert other.execute("BEGIN; SELECT count(*) FROM trigram_counts").get
        session.path.unlink()
        assert not peerpost.search(SECRET).hits
        assert traces(home)
        other.execute("COMMIT")
        peerpost.search("x")
        assert traces(home) == []
        assert other.execute("SELECT count(*) FROM trigram_counts").get == 0


def test_text_that_only_grows_never_costs_a_rewrite_of_the_index(home):
    session = Transcript(home)
    line = session.message("needle")
    for part, output in ((line[:-9], "need"), (line[-9:], "needle"), (line, "needle")):
        session.append(part)
        session.output(output)
        found = hits(home, "needle")
    assert len(found) == 3
    assert count_in_index(home, "made FROM deletions") == 0


def test_a_half_written_line_is_searched_and_then_replaced_by_the_whole(home):
    session = Transcript(home, "needle one")
    line = session.message("needle twö and more")
    half = line.index(b" and more")
    session.append(line[:half])
    assert sorted(hit["role"] for hit in hits(home, "needle")) == ["unparsed", "user"]
    assert hits(home, "needle twö")
    session.append(line[half:])
    assert texts(home, "needle") == ["needle twö and more", "needle one"]


def test_broken_lines_hide_nothing(home):
    session = Transcript(home, "needle first")
    session.append(
        session.message("needle BAD bytes").replace(b"BAD", b"\xff\xfe"),
        b'{"type":"user","mess' + session.message("needle after a crash"),
        b"[" * 100_000 + b"\n\0\0\0\n\n[]\n",
        session.message("needle \0 \ud800 odd"),
        session.line("user", message={"content": [7, None, {"type": [], "text": {}}]}),
        session.message("needle last").rstrip(),
    )
    found = home.json("search", "needle")
    assert (len(found["hits"]), found["coverage"]["unreadable"]) == (5, [])
    assert hits(home, "odd")


@pytest.mark.slow
def test_a_line_of_50_mb_is_searched_to_its_end_and_hides_nothing(home):
    session = Transcript(home, "needle before")
    session.say("lorem ipsum " * 4_200_000 + "needle inside", "needle after")
    assert [text[-13:] for text in texts(home, "needle")] == [
        "needle after",
        "needle inside",
        "needle before",
    ]
    assert len(hits(home, "ipsum")) == 1


def test_a_transcript_that_an_editor_saved_reads_like_a_clean_one(home):
    session = Transcript(home, "needle one", "needle two")
    clean = texts(home, "needle")
    session.path.write_text(session.path.read_text(), "utf-8-sig", newline="\r\n")
    assert texts(home, "needle") == clean == ["needle two", "needle one"]


def test_a_pipe_in_place_of_a_transcript_is_named_and_not_opened(home):
    session = Transcript(home)
    session.path.unlink()
    os.mkfifo(session.path)
    (problem,) = home.json("search", "x")["coverage"]["unreadable"]
    assert problem == {"source": str(session.path), "message": "it is not a file"}


def run_sql(sql):
    def damage(path):
        connection = apsw.Connection(str(path))
        connection.execute(sql)
        connection.close()

    return damage


DAMAGES = {
    "deleted": os.unlink,
    "junk": lambda path: path.write_bytes(b"junk" * 1000),
    "cut short": lambda path: os.truncate(path, 40_000),
    "overwritten": lambda path: path.write_bytes(path.read_bytes()[:20_000].ljust(300_000, b"U")),
    "another format": run_sql("PRAGMA user_version = 99"),
    "a table dropped": run_sql("DROP TABLE texts"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_index_is_rebuilt_and_is_private(home, damage):
    Transcript(home, "needle").settle()
    assert hits(home, "needle")
    DAMAGES[damage](home.state / "search.db")
    assert texts(home, "needle") == ["needle"]
    assert (home.state / "search.db").stat().st_mode & 0o077 == 0


def test_rebuild_mends_damage_that_sqlite_cannot_notice(home):
    Transcript(home, "needle").settle()
    assert hits(home, "needle")
    run_sql("UPDATE texts SET text = 'noodle'")(home.state / "search.db")
    assert texts(home, "needle", "--rebuild") == ["needle"]


@pytest.fixture
def history(home):
    """Too much for one turn of indexing. Gives the number of needles."""
    for _ in range(6):
        session = Transcript(home)
        session.say(*[f"needle {'lorem ipsum ' * 40_000}"] * 12)
        session.settle()
    return 72


def count_in_index(home, what):
    connection = apsw.Connection(str(home.state / "search.db"), apsw.SQLITE_OPEN_READWRITE)
    connection.set_busy_timeout(10_000)
    try:
        return connection.execute(f"SELECT {what}").get
    finally:
        connection.close()


def indexed(home):
    return count_in_index(home, "count(DISTINCT passage) FROM pieces")


def segments(home):
    return count_in_index(home, "count(DISTINCT segid) FROM trigrams_idx")


def wait_for_first_turn(home):
    until(lambda: (home.state / "search.db-wal").exists() and indexed(home))


def assert_whole(home, history):
    found = home.json("search", "needle", "--limit", 1000)
    assert (len(found["hits"]), found["coverage"]["pending"]) == (history, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_build_is_taken_up_where_it_stopped(home, history, sign, status):
    builder = home.spawn(PEERPOST, "search", "needle", stdout=subprocess.DEVNULL)
    wait_for_first_turn(home)
    builder.send_signal(sign)
    assert builder.wait() == status
    assert 0 < indexed(home) < history
    assert_whole(home, history)
    connection = apsw.Connection(str(home.state / "search.db"))
    # Ids are never reused, so text that had been read twice would have left a gap.
    assert connection.execute("SELECT count(*) = max(id) FROM pieces").get
    connection.close()


def test_neither_a_build_nor_many_searches_leave_the_index_in_many_segments(home, monkeypatch):
    monkeypatch.setattr(indexing, "_TURN_S", 0)
    sessions = [Transcript(home, f"needle {number}") for number in range(30)]
    assert len(peerpost.search("needle", limit=100).hits) == 30
    assert segments(home) == 1
    monkeypatch.setattr(indexing, "_TURN_S", 60)
    for number in range(30):
        sessions[0].say(f"thread {number}")
        assert len(peerpost.search("thread", limit=100).hits) == number + 1
    assert segments(home) < 16


@pytest.mark.slow
def test_builders_share_the_work_and_index_nothing_twice(home, history):
    command = (PEERPOST, "search", "needle", "--limit", 1000)
    builders = [home.spawn(*command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [each.communicate()[0].count("«needle»") for each in builders] == [history] * 3


@pytest.mark.slow
def test_a_search_that_runs_out_of_time_says_what_it_covered(home, history):
    text = home.text("search", "absent", "--wait", 0, status=4)
    assert text.startswith("No hits so far.\nSearched ")
    assert "Incomplete: the index still lacks" in text
    assert_whole(home, history)


@pytest.mark.slow
def test_a_server_that_is_building_answers_its_other_calls_first(home, history):
    server = rpc.host(home, "bot")
    search = server.begin("tools/call", name="search", arguments={"text": "needle"})
    until((home.state / "search.db").exists)
    assert "bot." in server.call("whoami")
    assert server.read()["id"] == search


@pytest.mark.slow
def test_a_suspended_builder_blocks_neither_mail_nor_tools(home, history):
    builder = home.spawn(PEERPOST, "search", "needle", stdout=subprocess.DEVNULL)
    wait_for_first_turn(home)

    def holds_the_turn():
        builder.send_signal(signal.SIGCONT)
        builder.send_signal(signal.SIGSTOP)
        os.waitpid(builder.pid, os.WUNTRACED)
        try:
            run_sql("BEGIN IMMEDIATE")(home.state / "search.db")
        except apsw.BusyError:
            return True
        builder.send_signal(signal.SIGCONT)
        return False

    until(holds_the_turn)
    server = rpc.host(home, "bot")
    server.call("whoami")  # its mailbox is open by then
    search = server.begin("tools/call", name="search", arguments={"text": "needle"})
    home.text("send", "bot", "mail still moves")
    assert "mail still moves" in server.call("inbox")
    answer = server.read()
    assert answer["id"] == search
    assert "«needle»" in answer["result"]["content"][0]["text"]
    assert "Incomplete: the index still lacks" in answer["result"]["content"][0]["text"]


@pytest.mark.slow
def test_a_terminal_shows_progress_and_highlights_the_match(home, history):
    command = ["sh", "-c", "peerpost search needle; sleep 600"]
    terminal = Terminal(home, command, env=home.env, cwd=home.project)
    try:
        terminal.wait_for("Indexing transcripts")
        terminal.wait_for("Searched 6 transcripts")
        assert "Indexing" not in terminal.screen()
        assert re.search(r"\[31m(\x1b\[49m)?«needle»", terminal._run("capture-pane", "-p", "-e"))
    finally:
        terminal.close()
