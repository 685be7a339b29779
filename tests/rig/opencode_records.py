"""OpenCode's records without OpenCode, with the columns of the pinned version that matter."""

import json
from contextlib import closing

import apsw

from peerpost.host import processes

ID = "ses_Abc"
_TABLES = f"""
    PRAGMA synchronous = OFF;
    CREATE TABLE credential AS SELECT 'a secret' value;
    CREATE TABLE session AS SELECT '{ID}' id, NULL parent_id, '/shop' directory, 'Ports' title,
        1000 time_updated, NULL time_archived, NULL revert;
    CREATE TABLE message (id, session_id DEFAULT '{ID}', time_created, data);
    CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, session_id DEFAULT '{ID}',
        time_updated DEFAULT 1000, data);
"""


def write(path, messages):
    """Each message is its facts and its parts, and gets the id msg_PLACE. Gives the transcript."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(apsw.Connection(str(path))) as db:
        db.execute(_TABLES)
        for place, message in enumerate(messages):
            info, parts = [*message, None, None][:2] if isinstance(message, list) else [message] * 2
            row = f"msg_{place}", 1000 + place, json.dumps(info)
            db.execute("INSERT INTO message (id, time_created, data) VALUES (?, ?, ?)", row)
            cells = [
                (row[0], json.dumps(p)) for p in (parts if isinstance(parts, list) else [parts])
            ]
            db.executemany("INSERT INTO part (message_id, data) VALUES (?, ?)", cells)
    return f"{path}#{ID}"


def record():
    """What the plugin writes of a process, as if this were it."""
    session = {"id": ID, "directory": "/shop", "title": "api", "activity": "idle", "since": 1e12}
    session |= {
        "terms": {"mode": "asks"},
        "named": {"name": "api", "at": 1e12},
        "obstacle": "undone",
    }
    facts = {"format": 1, "process": processes.own_key(), "port": 0, "database": "/none"}
    return facts | {"surface": "cli", "variables": {}, "sessions": [session]}
