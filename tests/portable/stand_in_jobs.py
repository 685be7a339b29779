"""A stand-in for `claude --bg`, `claude stop` and `claude respawn`. It has no supervisor."""

import json
import os
import signal
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import stand_in

ROOT = Path.home() / ".claude"


def state_of(job):
    return ROOT / "jobs" / job / "state.json"


def spawn(job):
    nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen([sys.executable, __file__, "serve", job], **nowhere)


def serve(job):
    state = json.loads(state_of(job).read_text())
    session = stand_in.StandIn(state["sessionId"], state["name"], kind="bg", jobId=job)
    (state_of(job).parent / "pid").write_text(str(os.getpid()))
    plugin = Path.home() / ".peerpost/plugins/claude-code/peerpost/.mcp.json"
    server = json.loads(plugin.read_bytes())["mcpServers"]["peerpost"]
    session.start_courier([server["command"], *server["args"]])
    threading.Event().wait()


def main(verb, *words):
    if verb == "--bg":
        session_id = str(uuid.uuid4())
        state = {"sessionId": session_id, "cwd": os.getcwd(), "respawnFlags": words}
        state_of(job := session_id[:8]).parent.mkdir(parents=True)
        state_of(job).write_text(json.dumps(state | {"name": words[words.index("--name") + 1]}))
        spawn(job)
        print(f"claude attach {job}")
    elif verb == "stop":
        os.kill(int((state_of(words[0]).parent / "pid").read_text()), signal.SIGTERM)
    elif verb in ("respawn", "serve"):
        {"respawn": spawn, "serve": serve}[verb](*words)


if __name__ == "__main__":
    main(*sys.argv[1:])
