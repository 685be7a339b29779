"""Scratch users who have joined a Space, each with a home and a link of their own."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress

from peerpost.core.spaces import invites
from peerpost.host import locks, processes
from tests.rig.home import PEERPOST, Home
from tests.rig.scripts import query
from tests.rig.waiting import until


class Machine(Home):
    def join(self, name, invite, *flags):
        self.name, self.space = name, invites.parse(invite).space
        self.did = self.json("profile", name)["did"]
        self.json("space", "join", invite, *flags)

    def invite(self, *flags):
        return self.json("space", "invite", *flags)["invite"]

    def paste(self, advice, number=0):
        """Run one of the commands that the advice gives."""
        return self.json(*shlex.split(advice.split("`")[1 + 2 * number])[1:])

    def open(self, mailbox):
        """A mailbox that other machines can reach."""
        me = self.json("--as", mailbox, "whoami")
        if me["remote_why"]:  # on a loaded machine, the link can take longer than whoami waits
            me = until(lambda: not (m := self.json("--as", mailbox, "whoami"))["remote_why"] and m)
        return me

    def send(self, address, text, *flags, sender="ann"):
        receipt = self.json("--as", sender, "send", address, text, *flags)
        return receipt["deliveries"][0] | {"id": receipt["id"]}

    def read(self, mailbox, number=1):
        """Wait for that many messages."""
        found = []
        while len(found) < number:
            found += self.json("--as", mailbox, "inbox", "--wait", 60)["messages"]
        return found

    def reaches(self, message_id, state):
        """Wait for the delivery's state."""
        sql = "SELECT state FROM mail WHERE message_id = ?"
        until(lambda: query(self, sql, message_id) == [(state,)], explain=self.trouble)
        return self.delivery(message_id)

    def trouble(self):
        rows = [query(self, f"SELECT * FROM {name}") for name in ("hubs", "link", "outbox")]
        return f"{rows}\n{self.link_log()}"

    def link_log(self):
        return "".join(path.read_text() for path in self.base.rglob("link.log"))

    def link_pid(self):
        keys = [key for (key,) in query(self, "SELECT process FROM link") if key]
        return next((processes.pid_of(k) for k in keys if processes.liveness(k) == "running"), None)

    def run_link(self):
        """In the foreground, where it stays until it is killed."""
        with (self.base / "link.log").open("ab") as log:
            link = self.spawn(PEERPOST, "link", stdout=subprocess.DEVNULL, stderr=log)
        until(lambda: self.link_pid() == link.pid, explain=self.link_log)
        return link

    def kill_link(self):
        if pid := self.link_pid():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    @contextmanager
    def offline(self):
        """No link runs meanwhile, since its lock is taken."""
        lock = until(lambda: self.kill_link() or locks.try_lock(str(self.state / "link.lock")))
        try:
            yield
        finally:
            os.close(lock)
        self.run_link()

    def has_posted_all(self):
        return not query(self, "SELECT 1 FROM outbox WHERE phase = 'unposted'") and not query(
            self, "SELECT 1 FROM arrivals WHERE NOT is_reported"
        )

    def close(self):
        log = self.link_log()
        if (self.state / "store.db").exists():
            self.kill_link()
        super().close()
        assert "Traceback" not in log, log


class Machines:
    def __init__(self):
        self._made = []

    def add(self, machine):
        self._made.append(machine)
        return machine

    def new(self, name=None, invite=None):
        """If it joins, it shares its project folder."""
        machine = self.add(Machine())
        if invite:
            machine.join(name, invite, "--share", machine.project)
        return machine

    def colleagues(self, hub):
        """`laptop`, an admin, and `desk`, in one Space."""
        laptop = self.new("laptop", hub.new_organization())
        return laptop, self.new("desk", laptop.invite())

    def close(self):
        for machine in self._made:
            machine.close()
