"""Real senders, couriers and mailbox readers under kill -9, with a full disk and a locked store."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from soak import disk
from soak.books import Books, Given, connect, given_names, unseen
from tests.rig import rpc
from tests.rig.home import PEERPOST
from tests.rig.simulation.conversation import pieces_in
from tests.rig.waiting import until

_SESSIONS, _MAILBOXES, _SENDERS = ("api", "web", "db"), ("logs",), ("ann", "ben", "cy")
_MOST_UNSEEN = 1_000  # senders pause above it
_MESSAGES_PER_COMMAND = 250  # a command costs as much as a hundred tool calls
_STUCK_AFTER_S = 120
_HUNG_UP = (OSError, ValueError)


class Soak:
    def __init__(self, home, chance):
        self.home, self.chance, self.books = home, chance, Books()
        self.recipients, self.victims = {}, {}
        self.accepted = 0
        self.may_send, self.sends_more, self.reads_more = threading.Event(), True, True
        self._counting = threading.Lock()

    def count(self, happening):
        with self._counting:
            self.books.happenings[happening] += 1

    def letter(self):
        name = self.chance.choice(list(self.recipients))
        padding = 20_000 if self.chance.random() < 0.002 else self.chance.randrange(300)
        address = self.chance.choice([name, self.recipients[name]])
        return address, *self.books.write(self.recipients[name], padding)

    def accept(self, sent, message_id):
        with self._counting:
            sent.id, self.accepted = message_id, self.accepted + 1

    def refuse(self, sent, code):
        sent.refused = True
        self.count(f"sends refused: {code}")
        if code not in ("disk-full", "store-locked"):
            self.books.crashes.append(code)

    def serve(self, name, work, goes_on):
        """Keep `peerpost --as NAME mcp` at work, and start another when it is killed."""
        while goes_on():
            server = rpc.host(self.home, name)
            self.victims[name] = server.process.pid
            with suppress(*_HUNG_UP):
                while goes_on():
                    work(server)
            self.victims.pop(name, None)
            with suppress(*_HUNG_UP):
                server.process.stdin.close()
            server.process.stdout.close()
            if server.process.wait() not in (0, -signal.SIGKILL):
                self.books.crashes.append(f"{name}:{server.process.returncode}")

    def send_by_tool(self, server):
        self.may_send.wait()
        address, body, sent = self.letter()
        is_error, text = _call(server, "send", to=address, text=body)
        if is_error:
            self.refuse(sent, text.partition(":")[0])
        else:
            self.accept(sent, re.search(r"\bm\w{9}\b", text)[0])

    def send_by_command(self):
        """A command that was killed is run again with the same key."""
        for due in itertools.count(0, _MESSAGES_PER_COMMAND):
            while self.sends_more and self.accepted < due:
                time.sleep(0.2)
            if not self.sends_more:
                return
            (address, body, sent), key, status = self.letter(), uuid.uuid4().hex, -signal.SIGKILL
            tries = 0
            while status == -signal.SIGKILL or (status == 1 and tries > 1):
                command = [PEERPOST, "--as", "cron", "send", address, body, "--key", key, "--json"]
                with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.home.env) as child:
                    self.victims["cron"] = child.pid
                    output = child.stdout.read()
                    self.victims.pop("cron", None)
                status, tries = child.returncode, tries + 1
            answer = json.loads(output)
            self.refuse(sent, answer["error"]["code"]) if status else self.accept(
                sent, answer["id"]
            )

    def read(self, name, server):
        # The result is in the pipe before the server acknowledges, but may be read after that.
        asked_at, (_, text) = time.time(), _call(server, "inbox", wait=1)
        pieces = pieces_in(text)
        self.books.given += given_names(self.recipients[name], pieces, pieces, asked_at)

    def kill_one(self, stand_ins):
        name = self.chance.choice([*_SESSIONS, *_MAILBOXES, *_SENDERS, "cron"])
        with suppress(KeyError, StopIteration, psutil.Error):
            if name in stand_ins:
                children = psutil.Process(stand_ins[name].pid).children()
                next(child for child in children if "mcp" in child.cmdline()).kill()
            else:
                psutil.Process(self.victims.pop(name)).kill()
            kind = "courier" if name in stand_ins else "reader" if name in _MAILBOXES else "sender"
            self.count(f"kill -9 of a {kind}")
            return True
        return False

    def wait_for_refusals(self, code, number):
        self.may_send.set()
        happenings = self.books.happenings
        until(lambda: happenings[f"sends refused: {code}"] >= number, timeout=600)

    def fill_disk(self):
        with disk.full():
            self.wait_for_refusals("disk-full", 50)

    def lock_store(self):
        intruder = connect(self.home.state / "store.db")
        intruder.execute("BEGIN IMMEDIATE")
        self.wait_for_refusals("store-locked", 1)
        intruder.close()


def _call(server, tool, **arguments):
    result = server.request("tools/call", name=tool, arguments=arguments)["result"]
    return result["isError"], result["content"][0]["text"]


def _thread(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _start_recipients(soak):
    home, stand_ins = soak.home, {}
    for name in _SESSIONS:
        soak.recipients[name] = str(uuid.uuid4())
        stand_ins[name] = home.spawn(
            *(sys.executable, "-m", "soak.stand_in", name, soak.recipients[name], home.base / name),
            env={"PYTHONPATH": str(Path(__file__).parents[1])},
        )
        until(lambda name=name: home.run("show", name).returncode == 0, timeout=300)
    for name in _MAILBOXES:
        soak.recipients[name] = home.json("--as", name, "whoami")["id"]
        _thread(soak.serve, name, lambda s, name=name: soak.read(name, s), lambda: soak.reads_more)
    return stand_ins


def _supervise(soak, store, stand_ins, messages, kills, deadline):
    """Spread the faults evenly over the messages."""
    outages, killed = {messages // 3: soak.fill_disk, messages * 2 // 3: soak.lock_store}, 0
    progress, moved_at = 0, time.monotonic()
    while (soak.accepted < messages or killed < kills or outages) and time.time() < deadline:
        time.sleep(0.05)
        soak.may_send.set() if unseen(store) < _MOST_UNSEEN else soak.may_send.clear()
        if killed < min(kills, kills * soak.accepted / messages) and soak.kill_one(stand_ins):
            killed += 1
            if killed % max(1, kills // 10) == 0:
                print(f"{soak.accepted:,} messages, {killed:,} kills", file=sys.stderr, flush=True)
        if outages and soak.accepted >= min(outages):
            outages.pop(min(outages))()
        if soak.accepted > progress:
            progress, moved_at = soak.accepted, time.monotonic()
        elif time.monotonic() - moved_at > _STUCK_AFTER_S:
            soak.books.crashes.append("stuck")
            return


def _wait_until_drained(store):
    left = unseen(store)
    with suppress(AssertionError):  # what stays is counted as lost
        while left:
            until(lambda left=left: unseen(store) < left, timeout=_STUCK_AFTER_S)
            left = unseen(store)


def run(home, messages, kills, chance, deadline):
    disk.move_state_there(home)
    home.text("config", "wakes_per_minute", 100_000)
    soak = Soak(home, chance)
    threading.excepthook = lambda failure: soak.books.crashes.append(repr(failure.exc_value))
    stand_ins, store = _start_recipients(soak), connect(home.state / "store.db")
    senders = [_thread(soak.serve, n, soak.send_by_tool, lambda: soak.sends_more) for n in _SENDERS]
    senders.append(_thread(soak.send_by_command))
    _supervise(soak, store, stand_ins, messages, kills, deadline)
    soak.sends_more = False
    soak.may_send.set()
    for sender in senders:
        sender.join()
    _wait_until_drained(store)
    soak.reads_more = False
    for name, stand_in in stand_ins.items():
        os.kill(stand_in.pid, signal.SIGTERM)
        stand_in.wait()
        for entry in map(json.loads, (home.base / name).read_text().splitlines()):
            if isinstance(entry, str):
                soak.books.crashes.append(entry)
            else:
                soak.books.given.append(Given(*entry))
    store.close()
    return soak.books
