"""Claude Code's records without Claude Code, for cases that need many sessions or broken ones.

The fields are those that the pinned client writes. Each running session has a real process.
"""

import json
import os
import re
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Fake:
    id: str
    process: subprocess.Popen
    path: Path

    def update(self, **fields):
        """A field set to None is taken out."""
        record = json.loads(self.path.read_text()) | fields
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps({k: v for k, v in record.items() if v is not None}))
        draft.replace(self.path)

    def rename(self, name):
        at = now_ms()
        self.update(name=name, nameSource="user", nameSince=at)
        while now_ms() == at:  # two renames in one millisecond would have no order
            pass

    def kill(self):
        self.process.kill()
        self.process.wait()


def now_ms():
    return int(time.time() * 1000)


def running(home, name=None, *, cwd=None, root=".claude", session_id=None, process=None, **fields):
    """`name` is one that the person gave. Other fields go into the record as they are."""
    session_id, cwd = session_id or str(uuid.uuid4()), cwd or home.project
    process = process or home.spawn("sleep", "3600")
    path = home.path / root / "sessions" / f"{process.pid}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{}")
    stat = Path(f"/proc/{process.pid}/stat").read_text()
    machine = Path("/etc/machine-id")
    machine_id = machine.read_text().strip() if machine.exists() else ""
    record = {
        "pid": process.pid,
        "sessionId": session_id,
        "cwd": str(cwd),
        "startedAt": now_ms(),
        "procStart": stat.rpartition(")")[2].split()[19],
        "pidDomain": f"linux:{machine_id}:{os.readlink('/proc/self/ns/pid')}",
        "version": "2.1.358",
        "kind": "interactive",
        "entrypoint": "cli",
        "name": name or f"{Path(cwd).name}-{session_id[:2]}",
        "nameSource": "user" if name else "derived",
        "nameSince": now_ms(),
        "status": "idle",
        "statusUpdatedAt": now_ms(),
        "updatedAt": now_ms(),
    }
    fake = Fake(session_id, process, path)
    fake.update(**record | fields)
    if not transcript_path(home, session_id, cwd, root).exists():
        stopped(home, cwd=cwd, root=root, session_id=session_id)
    return fake


def transcript_path(home, session_id, cwd=None, root=".claude"):
    folder = re.sub("[^A-Za-z0-9]", "-", str(cwd or home.project))
    return home.path / root / "projects" / folder / f"{session_id}.jsonl"


def stopped(home, name=None, *, cwd=None, root=".claude", session_id=None, title=None):
    """A session that is only a transcript. Gives its id."""
    session_id = session_id or str(uuid.uuid4())
    began = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime()) + f".{now_ms() % 1000:03}Z"
    rows = [
        {
            "type": "user",
            "uuid": str(uuid.uuid4()),
            "parentUuid": None,
            "sessionId": session_id,
            "timestamp": began,
            "cwd": str(cwd or home.project),
            "entrypoint": "cli",
            "message": {"role": "user", "content": "hello"},
        },
        *([{"type": "custom-title", "customTitle": name}] if name else []),
        *([{"type": "ai-title", "aiTitle": title}] if title else []),
    ]
    path = transcript_path(home, session_id, cwd, root)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return session_id


def desktop_record(home, session_id, own_id=None, **fields):
    """The desktop app's record of a session. Gives the app's own id."""
    own_id = own_id or f"local_{uuid.uuid4()}"
    folder = home.path / ".config/Claude/claude-code-sessions/account/organization"
    folder.mkdir(parents=True, exist_ok=True)
    record = {"sessionId": own_id, "cliSessionId": session_id, "lastActivityAt": now_ms()}
    (folder / f"{own_id}.json").write_text(json.dumps(record | fields))
    return own_id


def git(home, folder, *arguments):
    author = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    command = ["git", "-C", folder, *author, "-c", "protocol.file.allow=always", *arguments]
    subprocess.run(command, env=home.env, check=True, capture_output=True)


def repository(home, folder):
    git(home, folder, "init", "-b", "main")
    git(home, folder, "commit", "--allow-empty", "-m", "first")
    return folder
