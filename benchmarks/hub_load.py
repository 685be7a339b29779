"""The two helpers of the Spaces topic, each run as a process: a crowd, and the bare baseline."""

import sqlite3
import sys
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import psycopg
import uvicorn

from peerpost.core import invites, space_limits
from peerpost.spaces.hub_client import OutOfReach
from tests.spaces.hubs import Profile, card


def crowd():
    """For each invite on standard input, a profile that waits for mail and sends heartbeats."""

    def live(profile):
        while True:
            with suppress(OutOfReach):
                profile.collect([], space_limits.HEARTBEAT_S)
                profile.show(base="first")

    threading.stack_size(256 * 1024)
    for number, line in enumerate(sys.stdin):
        profile = Profile(SimpleNamespace(**invites.parse(line)._asdict()), line, f"p{number}")
        profile.show(*(card(f"s{n}", f"name{n}") for n in range(5)))
        threading.Thread(target=live, args=(profile,), daemon=True).start()
        time.sleep(0.005)  # so that they do not all beat at once


def bare(port, certificate, database):
    """The least that a server can do: no framework, no login, no pool, and one committed row."""
    if database.startswith("postgresql:"):
        connection, mark = psycopg.connect(database, autocommit=True), "%s"
    else:
        connection, mark = sqlite3.connect(database, isolation_level=None), "?"
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    connection.execute("CREATE TABLE bare (body TEXT)")

    async def app(scope, receive, send):
        connection.execute(
            f"INSERT INTO bare VALUES ({mark})", [(await receive())["body"].decode()]
        )
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    options = {"lifespan": "off", "log_level": "error", "timeout_keep_alive": 600}
    uvicorn.run(app, port=int(port), ssl_certfile=certificate, **options)


if __name__ == "__main__":
    {"crowd": crowd, "bare": bare}[sys.argv[1]](*sys.argv[2:])
