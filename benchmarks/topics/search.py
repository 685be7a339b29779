"""Search over generated Claude Code transcripts, against ripgrep over the same files.

The text is cut from this Python's standard library: code and prose, with common trigrams. About a
third of the bytes is text that was said, and the rest is framing and repeats, as in real files.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sysconfig
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import apsw

from benchmarks.figures import Figure, medians, ratio
from peerpost.transcript_search.index import PIECE_CHARS
from tests.rig import fixtures, rpc
from tests.rig.home import PEERPOST, Home

SESSIONS = 1000
SESSION_BYTES = 10**6
NEEDLE = "the Quokka gateway listens on 8443"
QUERIES = {
    "a phrase in 5 sessions": NEEDLE.upper(),
    "an absent phrase": "ledger migration was rolled back",
    "an absent phrase of common words": "return self.name is the",
    "a common word": "return",
    "two CJK characters": "港口",
}
_RIPGREP = shutil.which("rg", path=os.defpath)


def measure(home):
    assert _RIPGREP, "Install ripgrep: apt-get install ripgrep"
    writer = Writer(home)
    writer.sessions(SESSIONS)
    with closing(Home()) as small, ThreadPoolExecutor(1) as pool:
        Writer(small).sessions(SESSIONS // 10)
        # Side by side, since a machine's speed drifts more in two minutes than the target allows.
        large, small_builds = pool.submit(build, home), [build(small)[0]]
        while not large.done():
            small_builds.append(build(small)[0])
    (large_s, peak_mb), small_s = large.result(), statistics.mean(small_builds)
    index = home.state / "search.db"
    connection = apsw.Connection(str(index))
    text_bytes = connection.execute(
        "SELECT sum(octet_length(substr(text, 1, ?))) FROM texts", (PIECE_CHARS,)
    ).get
    connection.close()
    sizes = f"({index.stat().st_size / 1e6:.0f} MB for {text_bytes / 1e6:.0f} MB of text)"
    yield Figure("first build of 1 GB, peak memory", peak_mb, "MB", at_most=200)
    yield Figure("index / text", index.stat().st_size / text_bytes, "x", at_most=2, detail=sizes)
    yield Figure("first build, text", text_bytes / 1e6 / large_s, "MB/s")
    yield Figure(
        "processor time per byte, 1 GB build / 100 MB build",
        large_s / small_s / 10,
        "x",
        at_most=1.1,  # linear, give or take noise
        detail=f"({large_s:.3g} s against {small_s:.3g} s)",
    )
    yield from warm_searches(home, writer)


def build(home):
    """Processor seconds and peak megabytes of a search that starts with no index."""
    child = home.spawn(PEERPOST, "search", NEEDLE, "--rebuild", stdout=subprocess.DEVNULL)
    peak_kb = 0
    # Not ru_maxrss, which starts from the size of the process that forked it.
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        status = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2]
        peak_kb = int(status.split()[0]) if status else peak_kb
        time.sleep(0.05)
    assert ended[1] == 0
    return ended[2].ru_utime + ended[2].ru_stime, peak_kb / 1000


def warm_searches(home, writer):
    """Before each search a session says something, as the one that searches always has."""
    session_id, path = writer.last
    fixtures.running(home, session_id=session_id, cwd=writer.cwd)
    home.env["CLAUDE_CODE_SESSION_ID"] = session_id
    courier = rpc.Server(home, "mcp", "--client", "claude-code")
    assert "open_repos" in courier.call("search", text=NEEDLE)
    yield from against_ripgrep(home, writer, courier, "its repository")
    (home.state / "config.toml").write_text('open_repos = ["*"]')
    answer = courier.call("search", text=NEEDLE)
    assert answer.count(f"«{NEEDLE}»") == 5, answer
    assert f"of {SESSIONS} sessions; none unreadable" in answer, answer
    yield from against_ripgrep(home, writer, courier, "all repositories")
    next(other for other in path.parent.glob("*.jsonl") if other != path).unlink()
    began = time.monotonic()
    courier.call("search", text=NEEDLE)
    yield Figure("the search after a transcript is deleted", time.monotonic() - began, "s")
    yield from against_ripgrep(home, writer, courier, "after that")


def against_ripgrep(home, writer, courier, case):
    session_id, path = writer.last
    for name, text in QUERIES.items():

        def search(text=text):
            with path.open("a") as file:
                file.write(writer.turn(session_id))
            courier.call("search", text=text)

        def scan(text=text):
            # With -c, so that printing megabytes of lines is not held against it.
            command = [_RIPGREP, "-i", "-F", "-c", text, home.path / ".claude/projects"]
            assert subprocess.run(command, capture_output=True, check=False).returncode in (0, 1)

        search_s, scan_s = medians(search, scan, rounds=11)
        yield ratio(f"rg / warm search, {case}, {name}", scan_s, search_s, at_least=5)


class Writer:
    def __init__(self, home):
        self._home, self._random = home, random.Random(5)
        library = Path(sysconfig.get_path("stdlib"))
        files = [*library.glob("*.py"), *library.glob("[a-z]*/*.py")]
        self._pool = "".join(path.read_text("utf-8", "replace") for path in sorted(files))
        self._count, self._at = 0, 1_700_000_000

    def sessions(self, number):
        for _ in range(number):
            self._count += 1
            session_id, self.cwd = self._id(), self._home.folder(f"repo{self._count % 30}")
            path = fixtures.transcript_path(self._home, session_id, self.cwd)
            said = f"{NEEDLE} 港口" if self._count % 200 == 7 else "hello"
            first = self._row(session_id, "user", said)
            if self._count % 10 == 0:
                subagent = path.with_suffix("") / "subagents/agent-a1.jsonl"
                self._write(subagent, session_id, "", SESSION_BYTES // 4)
                self._write(path, session_id, first, SESSION_BYTES * 3 // 4)
            else:
                self._write(path, session_id, first, SESSION_BYTES)
            self.last = session_id, path

    def _write(self, path, session_id, first, size):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            size -= file.write(first)
            while size > 0:
                size -= file.write(self.turn(session_id))

    def turn(self, session_id):
        output = f"{self._id()}\n{self._text(2500)}"
        call = {"type": "tool_use", "name": "Bash", "input": {"command": self._text(150)}}
        result = [{"type": "tool_result", "content": output}]
        return "".join(
            [
                self._row(session_id, "user", self._text(150)),
                self._row(session_id, "assistant", [call]),
                self._row(session_id, "user", result, toolUseResult={"stdout": output}),
                json.dumps({"type": "api-request-blob", "message": {"content": result}}) + "\n",
                self._row(session_id, "assistant", [{"type": "text", "text": self._text(400)}]),
            ]
        )

    def _row(self, session_id, kind, content, **more):
        self._at += 7
        row = {
            "type": kind,
            "uuid": self._id(),
            "sessionId": session_id,
            "timestamp": datetime.fromtimestamp(self._at, UTC).isoformat(),
            "cwd": str(self.cwd),
            "message": {"role": kind, "content": content},
        }
        return json.dumps(row | more, ensure_ascii=False) + "\n"

    def _text(self, mean_chars):
        start = self._random.randrange(len(self._pool))
        return self._pool[start : start + 10 + int(self._random.expovariate(1 / mean_chars))]

    def _id(self):
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))
