"""The two helpers of the Spaces topic, each run as a process: a crowd, and the bare baseline."""

import resource
import sqlite3
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial

import psycopg
import uvicorn

from peerpost.core.spaces import bounds, invites
from peerpost.spaces.collector_token import CollectorToken
from peerpost.spaces.hub_client import OutOfReach
from tests.rig.spaces.hubs import Profile, card
from tests.rig.waiting import until


def crowd():
    """For each invite on standard input, a profile that waits for mail and sends heartbeats."""

    def live(profile):
        turns = CollectorToken(tempfile.mkdtemp(), 1)
        while True:
            with suppress(OutOfReach):
                turn, _ = turns.to_show()
                turns.confirm(turn, profile.collect([], bounds.LONG_POLL_S, turn).turn_number)
                profile.show(base="first")

    def join(profile, invite):
        with suppress(OutOfReach):  # on a busy machine
            profile.space = profile.join(invite.secret, profile.name).space
            return profile.show(*(card(f"s{n}", f"name{n}") for n in range(5)))

    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    threading.stack_size(512 * 1024)
    for number, invite in enumerate(map(invites.parse, sys.stdin)):
        profile = Profile(invite, name=f"p{number}")
        until(partial(join, profile, invite))
        threading.Thread(target=live, args=(profile,), daemon=True).start()
        print(number + 1, flush=True)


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
