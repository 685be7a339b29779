"""The commands, run once each. It notes what they print, and leaves rows in every table."""

import json
import socket
import sys
from contextlib import closing
from pathlib import Path

from peerpost.store.database import Store
from tests.rig import fixtures, rpc
from tests.rig.released import WAITING
from tests.rig.scripts import query
from tests.rig.simulation.conversation import Conversation
from tests.rig.spaces.hubs import Hub
from tests.rig.spaces.machines import Machines
from tests.rig.waiting import until
from tests.rig.workers import Machine

_JOBS = Path(__file__).parents[2] / "portable" / "stand_in_jobs.py"
_OBJECTS = {"session": {"handle", "reach"}, "receipt": {"deliveries"}, "message": {"body", "asks"}}


class Tour:
    def __init__(self):
        self.noted = set()
        self._processes = Machine()
        self._machines, self._inbox = Machines(), socket.socket(socket.AF_UNIX)
        self.home = self._machines.new()

    def close(self):
        self._inbox.close()
        self._machines.close()
        self._processes.crash()

    def do(self, command, *arguments, caller="ann", status=0, home=None):
        given = (*command.split(), *arguments, "--as", caller)
        printed = (home or self.home).json(*given, status=status)
        self.noted.add(f"exit {status}: {command}")
        self.noted.update(_fields("" if "error" in printed else f"{command} ", printed))
        return printed

    def run(self):
        self.do("profile", "desk")
        self._set_up()
        self._mailboxes()
        self._workers()
        self._sessions()
        self._spaces()
        host = rpc.host(self.home, "cy")
        host.call("watch", address="api", event="stopped")
        host.begin("tools/call", name="inbox", arguments={"wait": 600})
        until(lambda: query(self.home, "SELECT 1 FROM listeners WHERE role = 'reader'"))

    def _set_up(self):
        (self.home.path / ".pi" / "agent").mkdir(parents=True)
        self.do("install", "pi", "--dry-run")
        self.do("uninstall", "pi", "--dry-run")
        self.do("doctor", status=1)
        self.do("config")
        self.do("completion", "bash")
        self.do("doctor", "--report", status=1)
        self.do("backup", backup := self.home.base / "backup.db")
        self.do("restore", backup)
        self.do("repair")
        self.do("wakeable", "--folder", self.home.project)

    def _mailboxes(self):
        self.do("whoami", caller="ben")
        self.do("send", status=2)
        self.do("send", "bem", "hello", status=3)
        asked = self.do("ask", "ben", "which port?", "--wait", 0, "--key", "k1", status=4)["id"]
        self.do("inbox", "--no-ack", caller="ben")
        self.do("ack", asked, caller="ben")
        self.do("reply", asked, "8443", caller="ben")
        self.do("ask", "ben", "which port?", "--key", "k1")
        self.do("status", asked)
        self.do("policy", "hold", "--session", "ben")
        held = [self.do("send", "ben", text)["id"] for text in (WAITING, "denied", "taken back")]
        self.do("approve", held[0])
        self.do("deny", held[1])
        self.do("cancel", held[2])
        self.do("send", "ben", "held", "--wait", 0, status=4)
        self.do("tasks", "--all")
        self.do("inbox")
        self.do("status")
        self.do("log")
        self.do("group", "add", "team", "ann", "ben")

    def _workers(self):
        """With a stand-in for Claude Code, which in the end hangs while it starts."""
        program = self.home.bin / "claude"
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{_JOBS}" "$@"\n')
        program.chmod(0o755)
        self.do("install", "claude-code")
        self.do("start", "worker", "--client", "claude-code")
        self.do("stop", "worker")
        self.do("resume", "worker")
        self.do("stop", "worker")
        program.write_text("#!/bin/sh\nexec sleep 600\n")
        self.do("start", "slow", "--client", "claude-code", "--task", "first", "--wait", 0)

    def _sessions(self):
        home = self.home
        self._inbox.bind(path := str(home.base / "inbox"))
        self._inbox.listen()
        session = fixtures.running(home, messagingSocketPath=path)
        self.do("name", "api", "--session", session.id)
        asked = self.do("ask", "api", "ready?", "--wait", 0, status=4)["id"]
        session.update(status="busy", statusUpdatedAt=fixtures.now_ms())
        conversation = Conversation(session.id, fixtures.transcript_path(home, session.id))
        with self._inbox.accept()[0] as poster, poster.makefile("rb") as lines:
            conversation.add_prompt(json.loads(lines.readline())["message"]["content"])
        conversation.add_response()
        conversation.flush()
        self.do("status", asked, "--wait", 60)
        edit = {"tool_name": "Edit", "tool_input": {"file_path": "a.py"}}
        step = {"hook_event_name": "PostToolBatch", "session_id": session.id, "tool_calls": [edit]}
        home.text("hook", "claude-code", stdin=json.dumps(step))
        self.do("send", "api", "in flight")
        with closing(Store(str(home.state)).connection) as store:
            store.execute("INSERT INTO wake_attempts VALUES (?, NULL, 0, 'failed')", [session.id])
        self.do("show", "api", "--turns", 2)
        self.do("search", "hello")
        self.do("watch", "api", "--for", "running")
        (damaged := fixtures.running(home)).path.write_text("{")
        self.do("who", "--all")
        damaged.kill()

    def _spaces(self):
        hub = Hub(self.home, None, "--org", "northwind", "--space", "platform")
        self.do("space join", hub.invite, "--share", self.home.project)
        self.do("space share", spare := self.home.folder("spare"))
        self.do("space unshare", spare)
        laptop = self._machines.new("laptop", self.do("space invite")["invite"])
        laptop.open("bo")
        self.home.open("ben")
        self.do("who", "--space", "platform")
        self.do("send", "bo.laptop", "to another machine")
        laptop.reaches(laptop.send("ben.desk", "from another machine", sender="bo")["id"], "held")
        self.do("space members")
        self.do("space audit")
        self.do("space visibility", "listed")
        self.do("space create", "ops")
        self.do("space grant", laptop.did, "guest", "--space", "ops")
        self.do("space add", self.do("space link", "--space", "ops")["link"], home=laptop)
        self.do("space revoke", laptop.did, "--space", "ops")
        self.do("space take-over", home=laptop)
        self.do("space leave", home=laptop)
        self.do("space new-profile", home=laptop)


def _fields(prefix, value):
    """Objects that many commands print are listed once, under their own names."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(prefix, item)
    elif isinstance(value, dict):
        if kind := next((name for name, keys in _OBJECTS.items() if keys <= value.keys()), None):
            yield f"json {prefix}<{kind}>"
            yield from (f"json {prefix}{key}" for key in ("replies", "turns") if value.get(key))
            prefix = f"<{kind}>."
        for key, item in value.items():
            yield f"json {prefix}{key}"
            yield from _fields(f"{prefix}{key}.", item)
