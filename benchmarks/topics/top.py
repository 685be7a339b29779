"""What `peerpost top` costs while nothing happens, in a real terminal."""

import time

import psutil

import peerpost
from benchmarks.figures import Figure
from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.terminal import Terminal

SESSIONS = 200
REPOSITORIES = 10
IDLE_S = 65  # long enough to take in the redrawing that is done once a minute


def measure(home):
    folders = [fixtures.repository(home, home.folder(f"repo{n}")) for n in range(REPOSITORIES)]
    sessions = [fixtures.running(home, cwd=folders[n % REPOSITORIES]) for n in range(SESSIONS)]
    reader = peerpost.Mailbox("reader")
    for number in range(100):
        peerpost.send("reader", f"message {number}")
    reader.inbox(limit=100)
    for session in sessions[:10]:
        peerpost.send(session.id, "for your next turn", wake=False)

    terminal = Terminal(home, [PEERPOST, "top"], env=home.env, cwd=home.path, columns=80, rows=24)
    try:
        terminal.wait_for(f"{SESSIONS} running")
        terminal.wait_for("q quit")
        process = psutil.Process(terminal.pid)
        used_before_s, began = sum(process.cpu_times()[:2]), time.monotonic()
        time.sleep(IDLE_S)
        share = (sum(process.cpu_times()[:2]) - used_before_s) / (time.monotonic() - began)
        yield Figure(f"top, idle with {SESSIONS} sessions: share of a core", share * 100, "%", 2)

        began = time.monotonic()
        sessions[0].update(status="waiting")
        terminal.wait_for("1 needs you")
        yield Figure("top: until a session's change shows", time.monotonic() - began, "s")
    finally:
        terminal.close()
