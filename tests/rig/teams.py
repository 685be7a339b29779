"""What the tests of teams have in common."""

import json
import re
import subprocess
from contextlib import closing

from peerpost.actions.calls import open_runtime
from peerpost.delivery import delivering
from peerpost.sessions import presence
from tests.rig.home import PEERPOST
from tests.rig.model import Call
from tests.rig.scripts import listed, runtime_at
from tests.rig.waiting import until

REMINDER = "was cut short"
UNANSWERED = "ended with no answer"


def team(claude, home, *names):
    """Named sessions, each with its courier at its post."""
    windows = [claude.start("--name", name) for name in names]
    with closing(open_runtime()) as runtime:
        for window in windows:
            until(lambda w=window: runtime.store.sessions.listeners(w.id))
    return windows


def ask(to, text, **more):
    return Call("send", to=to, text=text, ask=True, **more)


def answer(question, text):
    """A step that answers the message with this text, wherever it stands in the conversation."""

    def step(request):
        heading = rf"begin\] message (m\w+) from (\S+)[^\n]*\n{re.escape(question)}"
        message_id, sender = re.findall(heading, request.text)[-1]
        return Call("send", to=sender, text=text, reply_to=message_id)

    return step


def times_given(window, text):
    """How often the text stands in the conversation, as the model last got it."""
    return window.requests()[-1].text.count(text)


def states(home, *flags):
    """The present state of each delivery, by message and bare name of the recipient."""
    events = home.json("log", "--limit", 10_000, *flags)["events"]
    return {(each["id"], each["to"].partition(".")[0]): each["state"] for each in events}


def waits_for(home, session_id):
    return [address.partition(".")[0] for address in listed(home, session_id)["waits_for"]]


def review_later(session_id, seconds):
    """What a courier would decide after so long, without the wait."""
    with closing(runtime_at(seconds)) as runtime:
        snapshot = presence.scan(runtime)
        delivering.update(runtime, snapshot, session_id)


def mailboxes(home, *names):
    return [home.json("--as", name, "whoami")["id"] for name in names]


def begin(home, *arguments, **options):
    """Start a command that waits. `outcome` gives what it printed."""
    return home.spawn(PEERPOST, *arguments, "--json", stdout=subprocess.PIPE, **options)


def outcome(process, status=0):
    printed = process.communicate(timeout=60)[0]
    assert process.returncode == status, printed
    return json.loads(printed)


def wait_until_waiting(process):
    """Until the command has armed its doorbell."""
    with closing(open_runtime()) as runtime:
        until(
            lambda: any(
                f"/{process.pid}/" in row[4] for row in runtime.store.sessions.all_listeners()
            )
        )


def inside(session):
    """Options that make a command run inside a fake session."""
    cwd = json.loads(session.path.read_text())["cwd"]
    return {"env": {"CLAUDE_CODE_SESSION_ID": session.id}, "cwd": cwd}
