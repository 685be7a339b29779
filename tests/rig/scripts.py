"""Moves that many tests script: replying, holding a session in a tool, waiting for a receipt."""

import itertools
import re
import time
from contextlib import contextmanager

import apsw

from peerpost.actions.calls import open_runtime
from peerpost.runtime import clock
from tests.rig.model import Call
from tests.rig.waiting import until

_numbers = itertools.count()


def message_ids(text):
    return list(dict.fromkeys(re.findall(r"begin\] message (m\w+) from", text)))


def reply_with(text, **more):
    """A step that answers the last message in the request."""

    def step(request):
        message_id, sender = re.findall(r"begin\] message (m\w+) from (\S+)", request.text)[-1]
        return Call("send", to=sender, text=text, reply_to=message_id, **more)

    return step


def send(home, address, text, *flags, sender=None):
    """Send from the command line, and give the message's id."""
    return home.json(*(["--as", sender] if sender else []), "send", address, text, *flags)["id"]


def seen(home, message_id):
    delivery = home.delivery(message_id, "--wait", 60)
    assert delivery["state"] == "seen", delivery
    return delivery


def notes(delivery):
    return {note["code"]: note["text"] for note in delivery["notes"]}


def listed(home, session_id, *flags):
    """The session's row in the roster, or None."""
    sessions = home.json("who", *flags)["sessions"]
    return next((each for each in sessions if each["id"] == session_id), None)


def runtime_at(seconds_from_now):
    """A runtime in this process, on the scratch home's store, whose clock is ahead."""
    runtime = open_runtime()
    runtime.now = lambda: time.time() + seconds_from_now
    return runtime


def runtime_after(seconds):
    """The same, with a clock that has been ahead for long enough to be believed."""
    clock.doubt(runtime_at(seconds * 0.98))
    return runtime_at(seconds)


def query(home, sql, *values):
    store = apsw.Connection(str(home.state / "store.db"))
    store.set_busy_timeout(10_000)
    try:
        return store.execute(sql, values).fetchall()
    finally:
        store.close()


@contextmanager
def blocking_tool(home, model, window):
    """While this lasts, the session is inside a shell command."""
    number = next(_numbers)
    began, end = home.base / f"began{number}", home.base / f"end{number}"
    prompt = f"long job {number}"
    command = f"touch {began}; until [ -e {end} ]; do sleep 0.1; done"
    model.on(prompt, window.client.shell(command), session=window.id)
    window.submit(prompt)
    until(began.exists, explain=window.screen)
    try:
        yield
    finally:
        end.touch()


def own_command(home, why):
    """The client's own command for a stopped session, by the advice of its roster row."""
    advice = re.search("`(.*)`", why)[1]
    is_ours = advice.startswith("peerpost ")
    return home.text(*advice.split()[1:], "--print").strip() if is_ours else advice
