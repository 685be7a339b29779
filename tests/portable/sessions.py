"""The tests' end of the stand-in client."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import psutil

from tests.portable import stand_in
from tests.rig.waiting import until

# On Windows a virtual environment's python.exe is a launcher, with a pid of its own.
BARE_PYTHON = sys._base_executable
TEXT = "Grüße, 日本語, ¥100, C:\\new\\表 🙂"  # no legacy code page has all of these


def _bash():
    """On Windows, the `bash` that comes first on PATH may be the way into WSL."""
    with_git = Path(os.environ.get("PROGRAMFILES", ""), "Git", "bin", "bash.exe")
    return str(with_git) if with_git.is_file() else shutil.which("bash")


BASH = _bash()


def registered(home, file_name, *keys):
    """The command that `install` wrote into a file of Claude Code's plugin."""
    entry = json.loads((home.state / "plugins/claude-code/peerpost" / file_name).read_bytes())
    for key in keys:
        entry = entry[key]
    return [entry["command"], *entry["args"]]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Session:
    def __init__(self, home, name="api", session_id=None):
        self.home, self.id = home, session_id or str(uuid.uuid4())
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = home.spawn(BARE_PYTHON, stand_in.__file__, self.id, name, **pipes)
        assert self.process.stdout.readline()
        self.record = home.path / ".claude" / "sessions" / f"{self.process.pid}.json"

    def order(self, *words):
        self.process.stdin.write(json.dumps(words).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def start_courier(self, command=None):
        command = command or registered(self.home, ".mcp.json", "mcpServers", "peerpost")
        self.order("start_courier", command)
        return self

    def call(self, tool, /, **arguments):
        result = self.order("request", "tools/call", {"name": tool, "arguments": arguments})
        assert not result["isError"], result
        return result["content"][0]["text"]

    def run(self, *command, stdin=""):
        status, printed = self.order("run", list(map(str, command)), stdin)
        assert status == 0, printed
        return printed

    def frames(self):
        transcript = self.home.path / ".claude" / "projects" / "shop" / f"{self.id}.jsonl"
        rows = map(json.loads, transcript.read_bytes().split(b"\n")[:-1])
        return [row["message"]["content"] for row in rows if "origin" in row]

    def got(self, text):
        until(lambda: any(text in frame for frame in self.frames()))

    def change_record(self, **fields):
        self.record.write_text(json.dumps(json.loads(self.record.read_bytes()) | fields))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def state(self):
        listed = self.home.json("who", "--all")["sessions"]
        return next(each["state"] for each in listed if each["id"] == self.id)
