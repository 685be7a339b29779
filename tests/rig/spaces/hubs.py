"""Real hub processes, and profiles that speak to them with no runtime behind them."""

import itertools
import os
import re
import shutil
import socket
import sqlite3
import time
from contextlib import ExitStack, closing, suppress

import httpx
import pytest
import sqlalchemy as sa

from peerpost.core.errors import Refused
from peerpost.core.spaces import invites, parcels, wire
from peerpost.hub import membership
from peerpost.spaces import keys, sealing, tls
from peerpost.spaces.hub_client import HubClient, HubState, HubStateCache
from tests.rig.home import PEERPOST
from tests.rig.postgres import free_port
from tests.rig.waiting import until

UNLIMITED = ("--profile-rate", 100_000, "--address-rate", 100_000)
_numbers = itertools.count()


def transact(database, data, work):
    """Behind the hub's back, as its operator could."""
    url = (database or f"sqlite:///{data}/hub.db").replace("postgresql:", "postgresql+psycopg:")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as db:
        return work(db)


def sql(database, data, statement):
    def run(db):
        result = db.execute(sa.text(statement))
        return list(map(tuple, result)) if result.returns_rows else None

    return transact(database, data, run)


class Hub:
    """`database` is a PostgreSQL URL, or None for SQLite."""

    def __init__(self, home, database, *flags, data=None, port=None, program=PEERPOST):
        self.program, self.sockets = program, ExitStack()
        self.home, self.database, self.flags = home, database, flags
        self.data = data or home.base / f"hub{next(_numbers)}"
        self.place = ("--data", self.data, *(("--database", database) if database else ()))
        self.address = f"127.0.0.1:{port or free_port()}"
        self.start()
        self.invite = next(iter(re.findall(r"peerpost://\S+", self.output())), None)
        self.pin = self.invite and invites.parse(self.invite).pin

    def start(self, *flags):
        command = ("hub", "serve", "--listen", self.address, *self.place, *self.flags, *flags)
        self._log = self.home.base / f"hub{next(_numbers)}.log"
        with self._log.open("wb") as log:
            self.process = self.home.serve(self.program, *command, log=log)
        until(lambda: "Listening" in self.output() or self.process.poll(), explain=self.output)
        assert self.process.poll() is None, self.output()

    def output(self):
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *flags):
        self.kill()
        self.start(*flags)

    def back_up(self, postgres):
        """As docs/hub.md says to."""
        path = self.home.base / f"backup{next(_numbers)}"
        if self.database:
            postgres.dump(self.database, path)
        else:
            with closing(sqlite3.connect(self.data / "hub.db")) as connection:
                connection.execute("VACUUM INTO ?", [str(path)])
        return path

    def restore(self, postgres, path):
        """With the hub stopped."""
        if self.database:
            postgres.restore(path, self.database)
        else:
            for file in self.data.glob("hub.db*"):
                file.unlink()
            shutil.copy(path, self.data / "hub.db")

    def http(self, **options):
        context = tls.context(self.pin)
        return httpx.Client(base_url=f"https://{self.address}", verify=context, **options)

    def connect(self, sent=None, source="127.0.0.2"):
        """A bare connection, which stays until `sockets` is closed. With nothing sent, no TLS."""
        host, _, port = self.address.partition(":")
        connection = socket.create_connection((host, port), 30, (source, 0))
        if sent is not None:
            connection = tls.context(self.pin).wrap_socket(connection)
            with suppress(OSError):
                connection.sendall(sent)
        return self.sockets.enter_context(connection)

    def transact(self, work):
        return transact(self.database, self.data, work)

    def sql(self, statement):
        return sql(self.database, self.data, statement)

    def new_organization(self, space="platform"):
        """The admin invite to a new organization's first Space, without restarting the hub."""
        name = f"{space}.org{next(_numbers)}"

        def found(db):
            membership.found_space(db, None, name)
            return membership.invite(db, None, name, wire.NewInvite("admin"))

        return str(invites.Invite(self.address, name, self.pin, self.transact(found)))


def new_key():
    return keys.Key(os.urandom(32))


class Profile(HubClient):
    """A key with a connection, which joins if given an invite."""

    def __init__(self, hub, invite=None, name=None, key=None, contact=None):
        self.key, self.hub, self.name = key or new_key(), hub, name
        self.did = self.key.did
        super().__init__(self.key, [hub.address], hub.pin, state=HubStateCache(HubState(contact)))
        if invite:
            self.space = self.join(invites.parse(invite).secret, name).space

    def new_invite(self, role="member"):
        return self.invite(self.space, wire.NewInvite(role))

    def recruit(self, name, role="member"):
        return Profile(self.hub, self.new_invite(role), name)

    def outsider(self):
        """A profile with no role, which holds the Space's contact link."""
        return Profile(self.hub, contact=self.standing(self.space).contact)

    def show(self, *cards, name=None, base=None, revision="first", removed=()):
        presence = wire.Presence(
            self.space, name or self.name, time.time(), base, revision, list(cards), list(removed)
        )
        return self.publish(presence)

    def look_up(self, name, owner, profile=None):
        return self.find(wire.NameLookup(owner.space, profile or owner.name, name))

    def parcel(self, to, body="hello", id="l1", kind="letter", shown_pass=None, **facts):
        plain = {"id": "m0001", "session": "s2", "seq": 1, "after": 0, "age_s": 0}
        plain |= {"author": parcels.Author("s1"), "expires_in_s": 600}
        letter = None if kind == "report" else parcels.MessageHeader(**plain | facts)
        contents = parcels.Contents(self.did, to, id, kind, self.key.pass_for(to), letter=letter)
        return sealing.seal(self.key, contents, body, shown_pass)

    def write(self, to, *arguments, **options):
        return self.post([self.parcel(to.did, *arguments, **options)])[0]

    def bodies(self):
        return [sealing.unseal(self.key, arrival)[1] for arrival in self.collect([]).arrivals]

    def headers(self):
        self.collect([])
        return {"authorization": f"Bearer {self.token}"}


def head(path, size, token=None):
    login = f"authorization: Bearer {token}\r\n" if token else ""
    return f"POST {path} HTTP/1.1\r\nhost: hub\r\n{login}content-length: {size}\r\n\r\n".encode()


def refusal(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return caught.value.code


def card(session_id, nickname=None, state="running", **facts):
    details = wire.Details(f"shop-{session_id}", "mailbox", "wake", cwd="/secret", branch="main")
    return wire.Card(session_id, state, nickname, details=details, **facts)
