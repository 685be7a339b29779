"""A stand-in for Claude Code, for systems on which the tests cannot run the real one.

It keeps a registry record in this system's form, starts what the plugin registers, takes frames
from its inbox, and writes each to its transcript with an answer. It shares no code with peerpost.
Orders come as lines of JSON on standard input, and each gets a line back.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

TOKEN = "the-token-of-this-session"


def start_stamp():
    """The registry's fields that say which process this is."""
    if sys.platform == "win32":
        import ctypes

        times = [ctypes.c_uint64() for _ in range(4)]
        assert ctypes.windll.kernel32.GetProcessTimes(
            ctypes.c_void_p(-1), *map(ctypes.byref, times)
        )
        return {"procStartFt": str(times[0].value), "pidDomain": f"win32:{socket.gethostname()}"}
    if sys.platform == "darwin":
        command = ["/bin/ps", "-o", "lstart=", "-p", str(os.getpid())]
        printed = subprocess.check_output(command, env={"TZ": "UTC", "LC_ALL": "C"}, text=True)
        return {"procStart": printed.strip()}
    return {"procStart": Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]}


class UnixInbox:
    def __init__(self):
        self.path = os.path.join(os.environ["TMPDIR"], f"{uuid.uuid4().hex[:8]}.sock")
        self._socket = socket.create_server(self.path, family=socket.AF_UNIX)

    def receive(self):
        """All that the next caller writes."""
        with self._socket.accept()[0] as caller, caller.makefile("rb") as stream:
            return stream.read()

    def close(self):
        self._socket.close()


class PipeInbox:
    """It listens with one instance at a time, so a second caller finds the pipe busy."""

    def __init__(self):
        import _winapi

        self._api, self.path = _winapi, rf"\\.\pipe\cc-msg-{uuid.uuid4().hex}"
        self._next = self._instance()

    def _instance(self):
        api = self._api
        return api.CreateNamedPipe(
            self.path, api.PIPE_ACCESS_DUPLEX, 0, api.PIPE_UNLIMITED_INSTANCES, 4096, 4096, 0, 0
        )

    def receive(self):
        pipe, data = self._next, b""
        try:
            self._api.ConnectNamedPipe(pipe)
        except OSError as error:  # the caller was here first, and may have left already
            if error.winerror not in (self._api.ERROR_PIPE_CONNECTED, self._api.ERROR_NO_DATA):
                raise
        self._next = self._instance()
        try:
            while True:
                data += self._api.ReadFile(pipe, 65536)[0]
        except BrokenPipeError:
            return data
        finally:
            self._api.CloseHandle(pipe)

    def close(self):
        self._api.CloseHandle(self._next)


Inbox = PipeInbox if sys.platform == "win32" else UnixInbox


class StandIn:
    def __init__(self, session_id, name, **fields):
        self._id, self._inbox, self._last_row = session_id, Inbox(), None
        root = Path.home() / ".claude"
        self._transcript = root / "projects" / "shop" / f"{session_id}.jsonl"
        self._record = root / "sessions" / f"{os.getpid()}.json"
        for path in (self._transcript, self._record):
            path.parent.mkdir(parents=True, exist_ok=True)
        self._append("user", {"role": "user", "content": "hello"})
        now_ms = int(time.time() * 1000)
        record = {"pid": os.getpid(), "sessionId": session_id, "cwd": os.getcwd()}
        record |= {"startedAt": now_ms, "entrypoint": "cli", "status": "idle"}
        record |= {"name": name, "nameSource": "user", "messagingSocketPath": self._inbox.path}
        self._record.write_text(json.dumps(record | start_stamp() | fields))
        os.environ["CLAUDE_CODE_SESSION_ID"] = session_id
        os.environ["CLAUDE_CODE_MESSAGING_SOCKET"] = self._inbox.path
        os.environ["CLAUDE_CODE_MESSAGING_TOKEN"] = TOKEN
        threading.Thread(target=self._listen, daemon=True).start()

    def _append(self, kind, message, **fields):
        row = {"type": kind, "uuid": str(uuid.uuid4()), "parentUuid": self._last_row}
        row |= {"sessionId": self._id, "message": message, **fields}
        with self._transcript.open("ab") as file:
            file.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
        self._last_row = row["uuid"]

    def _listen(self):
        while True:
            lines = [json.loads(line.decode()) for line in self._inbox.receive().splitlines()]
            if sys.platform == "win32" and lines[0] != {"type": "auth", "token": TOKEN}:
                continue
            self._append("user", lines[-1]["message"], isMeta=True, origin={"kind": "peer"})
            said = [{"type": "text", "text": "ok"}]
            answer = {"id": str(uuid.uuid4()), "role": "assistant", "model": "m", "content": said}
            self._append("assistant", answer)

    def start_courier(self, command):
        self._courier = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self.request("initialize", {})

    def request(self, method, params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self._courier.stdin.write(json.dumps(message, ensure_ascii=False).encode() + b"\n")
        self._courier.stdin.flush()
        return json.loads(self._courier.stdout.readline().decode())["result"]

    def hold_couriers_input(self):
        """Start a child that will outlive us with the pipe to the courier open."""
        command = [sys.executable, "-c", "import time; time.sleep(600)"]
        nowhere = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, stdout=self._courier.stdin, **nowhere).pid

    def run(self, command, stdin):
        env = os.environ | {"CLAUDE_PID": str(os.getpid())}
        done = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, env=env)
        return done.returncode, done.stdout.decode()


if __name__ == "__main__":
    stand_in = StandIn(*sys.argv[1:])
    print("null", flush=True)
    for line in sys.stdin.buffer:
        order, *arguments = json.loads(line)
        print(json.dumps(getattr(stand_in, order)(*arguments)), flush=True)
