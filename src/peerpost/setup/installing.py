"""The steps of an install that are the same for every client."""

import filecmp
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

from peerpost.clients import PACKAGES
from peerpost.clients.kit.installer import Confirm, Leftover
from peerpost.core.errors import EnvironmentFault
from peerpost.host import files
from peerpost.host.text_file import is_read_only
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, mailboxes, presence
from peerpost.sessions.health import access_of
from peerpost.setup import configuring

_BYPASS_QUESTION = (
    "Some sessions act without asking for permission, by their mode or because their client never "
    "asks. Mail to them from a session that does ask is held until you approve it, so that no "
    "agent gets work done unasked through another. `peerpost approve ID --always` accepts a sender "
    "for good.\nLet all such mail through without approval?"
)
# Where Windows puts what a packaged app, and all that it starts, writes below AppData.
_PRIVATE_TO_AN_APP = re.compile(r"[\\/]Packages[\\/][^\\/]+[\\/]LocalCache[\\/]", re.IGNORECASE)


def command(runtime: Runtime) -> list[str]:
    """What clients run: the interpreter, which an upgrade keeps, and the state folder by name."""
    return [sys.executable, "-E", "-P", "-m", "peerpost", "--home", runtime.folder]


def present(runtime: Runtime) -> list[str]:
    return [name for name in PACKAGES if runtime.client(name).installer().is_present()]


def never_removed(runtime: Runtime) -> list[Leftover]:
    """peerpost's own places, which `uninstall` leaves to the person."""
    places = [Leftover(runtime.folder, "your mail, nicknames, settings and keys")]
    if os.path.basename(os.path.dirname(sys.prefix)) == "peerpost":  # as scripts/install puts it
        places.append(Leftover(sys.prefix, "the program"))
        name = "peerpost.exe" if sys.platform == "win32" else "peerpost"
        link = os.path.join(os.path.expanduser("~"), ".local", "bin", name)
        with suppress(OSError):
            if filecmp.cmp(link, os.path.join(os.path.dirname(sys.executable), name)):
                places.append(Leftover(link, "the command"))
    else:
        package = os.path.dirname(os.path.dirname(__file__))
        places.append(Leftover(package, "the program; remove it with the tool that installed it"))
    return [place for place in places if os.path.lexists(place.path)]


def check_visible_to_all(runtime: Runtime) -> None:
    """Refuse to register a path that leads somewhere only for the app that this runs inside."""
    for path in (sys.executable, sys.base_prefix, runtime.folder):
        real = os.path.realpath(path)
        if _PRIVATE_TO_AN_APP.search(real) and not _PRIVATE_TO_AN_APP.search(path):
            raise EnvironmentFault(
                "private-to-app",
                f"Nothing was changed: {path} was written from inside an app, so it really lies at "
                f"{real}, and no other program finds it. Install it again from a terminal outside "
                "the app, or to a folder outside AppData, then run `peerpost install`.",
            )


def ask_about_bypass(runtime: Runtime, confirm: Confirm) -> None:
    """Ask a person, once, whether mail to sessions that act unasked is held. Store the answer."""
    snapshot = presence.scan(runtime)
    path = runtime.settings_path
    is_decided = os.path.exists(path) and (
        runtime.settings_faults
        or is_read_only(path)
        or re.search(r"""^\s*["']?bypass_mail\b""", files.read_text(path), re.MULTILINE)
    )
    if not is_decided and callers.surrounding_agent(runtime, snapshot)[1] == "person":
        configuring.write(runtime, "bypass_mail", "accept" if confirm(_BYPASS_QUESTION) else "hold")


def without_courier(runtime: Runtime, snapshot: Snapshot) -> list[str]:
    """The ids of running sessions that have not loaded peerpost."""
    return [
        id_
        for id_, (sighting, *_) in snapshot.live.items()
        if not listening.courier_of(runtime, id_)
        and not access_of(runtime, snapshot, runtime.session(id_), sighting).courier_is_due
    ]


def self_check(runtime: Runtime) -> str:
    """Pass a message through the store, by the registered command, and give its id."""

    def run(*arguments: str) -> dict[str, object]:
        done = subprocess.run(
            [*command(runtime), "--as", "self-check", *arguments, "--json"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            output = (done.stdout + done.stderr).decode(errors="replace").strip()
            raise EnvironmentFault("self-check", f"The self-check failed: {output}")
        return dict(json.loads(done.stdout))

    text = f"self-check {os.urandom(4).hex()}"
    message_id = str(run("send", "self-check", text)["id"])
    arrived = text in json.dumps(run("inbox"))
    if not arrived or '"evidence": "ack"' not in json.dumps(run("status", message_id)):
        raise EnvironmentFault(
            "self-check", "The self-check's message got lost. Run `peerpost doctor`."
        )
    mailboxes.retire(runtime, "self-check")
    return message_id
