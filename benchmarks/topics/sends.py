"""The processor time of a send in a mixed team, against that among Claude Code sessions alone."""

import os
import resource
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial
from unittest import mock

import peerpost
from benchmarks.commands import command, courier_pid
from benchmarks.figures import processor_s, ratio
from benchmarks.team import ALONE, MIXED, SETTLING_S, Team
from tests.rig import rpc

BODY = "x" * 200


def measure(_home):
    with ExitStack() as stack:
        sizes = (ALONE, 20), (MIXED, 20), (MIXED, 200)
        yield from compare([stack.enter_context(closing(Team(*each))) for each in sizes])


def compare(teams):
    for face in (Courier, Host, Python, Command):
        senders = [face(team) for team in teams]
        time.sleep(SETTLING_S if issubclass(face, Courier) else 0)
        cases = [(to, False) for to in (MIXED if face is Courier else ALONE)]
        cases += [("bob", False), ("claude-code", True)]
        for to, is_stirring in cases:
            # The lone team has no other client to write to.
            addresses = ["bob" if to == "bob" else "claude-code", to, to]
            runs = [
                partial(_used_s, *each, is_stirring=is_stirring)
                for each in zip(teams, senders, addresses, strict=True)
            ]
            rounds = [[run() for run in runs] for _ in range(face.rounds)]
            alone, mixed, large = map(statistics.median, zip(*rounds, strict=True))
            name = f"{face.name} to {'a mailbox' if to == 'bob' else to}"
            name += ", records changing" if is_stirring else ""
            yield ratio(f"{name}: mixed 20 / alone", mixed, alone, at_most=1.5)
            yield ratio(f"{name}: mixed 200 / alone", large, alone, at_most=3)
            for team in teams:
                team.forget_mail()


def _used_s(team, sender, address, *, is_stirring):
    """The mean of a few sends in a row. With `is_stirring`, a session changes before each."""
    used_s = 0
    for _ in range(sender.in_a_row):
        if is_stirring:
            team.stir()
        before_s = sender.used_s()
        sender.send(address)
        used_s += sender.used_s() - before_s
    return used_s / sender.in_a_row


class Courier:
    name, rounds, in_a_row = "courier", 11, 20

    def __init__(self, team):
        team.home.text("--as", "bob", "whoami")
        self._server = self._start(team.home)
        self._server.call("whoami")
        self._pid = courier_pid(self._server) if type(self) is Courier else self._server.process.pid

    def _start(self, home):
        return rpc.courier(home)

    def used_s(self):
        return processor_s(self._pid)

    def send(self, to):
        assert self._server.call("send", to=to, text=BODY, wake=False).startswith("queued")


class Host(Courier):
    name = "MCP host"

    def _start(self, home):
        return rpc.host(home, "host")


class Python:
    name, rounds, in_a_row = "Python", 15, 8

    def __init__(self, team):
        self._environment = team.home.env
        team.home.text("--as", "bob", "whoami")
        self._used_s = 0

    def used_s(self):
        return self._used_s

    def send(self, to):
        with mock.patch.dict(os.environ, self._environment):
            before_s = time.thread_time()
            receipt = peerpost.send(to, BODY, wake=False)
            self._used_s += time.thread_time() - before_s
        assert receipt.deliveries[0].state == "queued"


class Command:
    name, rounds, in_a_row = "command", 11, 1

    def __init__(self, team):
        self._home = team.home
        team.home.text("--as", "bob", "whoami")

    def used_s(self):
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def send(self, to):
        command(self._home, "send", to, BODY, "--quiet")()
