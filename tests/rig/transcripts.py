"""Claude Code transcripts written by hand, in the shapes that the pinned client writes."""

import itertools
import json
import os
import time
import uuid
from datetime import UTC, datetime

from tests.rig import fixtures

_clock = itertools.count(int(time.time()) - 86_400)


class Transcript:
    def __init__(self, home, *said, cwd=None, root=".claude"):
        self.id, self.cwd = str(uuid.uuid4()), cwd or home.project
        self.path = fixtures.transcript_path(home, self.id, self.cwd, root)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.say(*said)

    def line(self, kind, at=None, **fields):
        """Unless `at` is given, each row is later than all before it."""
        when = datetime.fromtimestamp(at or next(_clock), UTC).isoformat(timespec="milliseconds")
        row = {"type": kind, "uuid": str(uuid.uuid4()), "timestamp": when, "sessionId": self.id}
        return json.dumps(row | {"cwd": str(self.cwd)} | fields).encode() + b"\n"

    def message(self, content, kind="user", **fields):
        return self.line(kind, message={"role": kind, "content": content}, **fields)

    def append(self, *lines):
        with self.path.open("ab") as file:
            file.writelines(lines)

    def say(self, *texts, **fields):
        self.append(*(self.message(text, **fields) for text in texts))

    def call(self, tool, **arguments):
        block = {"type": "tool_use", "name": tool, "input": arguments}
        self.say([block], kind="assistant", at=time.time())

    def result(self, text):
        self.say([{"type": "tool_result", "content": text}], at=time.time())

    def output(self, text, name="toolu_1.txt"):
        """A tool's long output, which is saved beside the transcript."""
        path = self.path.with_suffix("") / "tool-results" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def subagent(self, text, name="agent-a1.jsonl", **fields):
        path = self.path.with_suffix("") / "subagents" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.message(text, isSidechain=True, **fields))

    def settle(self):
        """Make it old, so that it is not read again merely because it has just changed."""
        os.utime(self.path, (time.time() - 60,) * 2)


def agent(home, name, cwd=None):
    """A running session."""
    transcript = Transcript(home, "hello", cwd=cwd)
    fixtures.running(home, name, session_id=transcript.id, cwd=cwd)
    return transcript


def hits(home, text, *flags, **options):
    return home.json("search", text, *flags, **options)["hits"]


def texts(home, text, *flags, **options):
    return [hit["text"] for hit in hits(home, text, *flags, **options)]


def inside(session):
    """The options with which a command runs in that agent session."""
    return {"env": {"CLAUDE_CODE_SESSION_ID": session.id}}


def configure(home, text):
    home.state.mkdir(exist_ok=True)
    (home.state / "config.toml").write_text(text)


def index_bytes(home):
    return b"".join(path.read_bytes() for path in home.state.glob("search.db*"))
