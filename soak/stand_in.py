"""A process that stands in for Claude Code, so that 100,000 messages can meet real couriers.

It keeps a registry record, an inbox socket and a transcript, answers the bell, and restarts its
courier. It leaves some turns unanswered, as Esc does, and logs what its model answered to.
"""

import json
import os
import random
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from soak.books import given_names
from tests.rig.home import PEERPOST
from tests.rig.simulation.conversation import Conversation

_TURNS_PER_CONTEXT = 10
_SHARE_ABANDONED = 0.01
_LONGEST_TURN_S = 0.4
_TYPES_AFTER_S = 15


class StandIn:
    def __init__(self, name, session_id, log):
        self._log, self._chance = log, random.Random(name)
        root, self._socket = Path.home() / ".claude", socket.socket(socket.AF_UNIX)
        self._bell = Path.home() / ".peerpost" / "bells" / f"claude-code-{os.getpid()}"
        self._record_path = root / "sessions" / f"{os.getpid()}.json"
        transcript = root / "projects" / "soak" / f"{session_id}.jsonl"
        for folder in (self._record_path.parent, transcript.parent):
            folder.mkdir(parents=True, exist_ok=True)
        self._socket.bind(f"{os.environ['XDG_RUNTIME_DIR']}/{os.getpid()}.sock")
        self._socket.listen()
        self._socket.settimeout(0.1)
        self._record = {
            "pid": os.getpid(),
            "sessionId": session_id,
            "cwd": os.getcwd(),
            "startedAt": time.time() * 1000,
            "entrypoint": "cli",
            "messagingSocketPath": self._socket.getsockname(),
            "name": name,
            "nameSource": "user",
        }
        self._conversation = Conversation(session_id, transcript)
        self._courier, self._turns = None, 0
        self._answer("hello")

    def run(self):
        while True:
            if self._courier is None or self._courier.poll() is not None:
                self._start_courier()
            if text := self._posted() or self._rung():
                self._take_turn(text)
            elif time.time() - self._record["statusUpdatedAt"] / 1000 > _TYPES_AFTER_S:
                output = json.loads(self._hook("UserPromptSubmit", prompt="go on").stdout or "{}")
                self._answer(output.get("hookSpecificOutput", {}).get("additionalContext", "go on"))

    def _start_courier(self):
        if self._courier and self._courier.returncode != -9:
            print(json.dumps(f"courier:{self._courier.returncode}"), file=self._log, flush=True)
        command = [PEERPOST, "mcp", "--client", "claude-code"]
        self._courier = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
        )
        with suppress(BrokenPipeError):
            self._courier.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "initialize"}\n')

    def _posted(self):
        with suppress(TimeoutError), self._socket.accept()[0] as peer, peer.makefile("rb") as lines:
            # A poster that was killed leaves half a line, which the client drops.
            if (line := lines.readline()).endswith(b"\n"):
                return json.loads(line)["message"]["content"]
        return None

    def _rung(self):
        if not self._bell.exists():
            return None
        self._bell.unlink()
        done = self._hook("FileChanged", file_path=str(self._bell))
        return done.stderr if done.returncode == 2 else None

    def _hook(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self._conversation.id, **fields}
        command = [PEERPOST, "hook", "claude-code"]
        return subprocess.run(
            command, input=json.dumps(payload), capture_output=True, text=True, check=False
        )

    def _take_turn(self, text):
        if self._chance.random() < _SHARE_ABANDONED:
            self._conversation.add_prompt(text)
            del self._conversation.chain[-1]
            text = "never mind"
        self._answer(text)

    def _answer(self, text):
        conversation = self._conversation
        self._become("busy")
        conversation.add_prompt(text)
        conversation.flush()
        time.sleep(self._chance.random() * _LONGEST_TURN_S)
        fresh = conversation.chain[-1][1]
        for given in given_names(conversation.id, conversation.pieces, fresh, time.time()):
            print(json.dumps(given), file=self._log)
        self._log.flush()
        conversation.add_response()
        self._turns += 1
        if self._turns % _TURNS_PER_CONTEXT == 0:
            conversation.compact()
        conversation.flush()
        self._become("idle")

    def _become(self, status):
        self._record |= {"status": status, "statusUpdatedAt": time.time() * 1000}
        self._record_path.write_text(json.dumps(self._record))  # in place, as the client does


if __name__ == "__main__":
    with open(sys.argv[3], "w") as model_log:
        StandIn(sys.argv[1], sys.argv[2], model_log).run()
