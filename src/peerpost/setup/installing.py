"""Registering peerpost with the clients, and taking it out again."""

import filecmp
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients import PACKAGES
from peerpost.clients.kit.installer import Confirm, Installer, Leftover
from peerpost.core.errors import EnvironmentFault
from peerpost.core.records import Note
from peerpost.host import files
from peerpost.host.text_file import is_read_only
from peerpost.runtime import listening
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers, mailboxes, presence
from peerpost.sessions.health import access_of
from peerpost.sessions.roster import Describer
from peerpost.setup import configuring

_BYPASS_QUESTION = (
    "Some sessions act without asking for permission, by their mode or because their client never "
    "asks. Mail to them from a session that does ask is held until you approve it, so that no "
    "agent gets work done unasked through another. `peerpost approve ID --always` accepts a sender "
    "for good.\nLet all such mail through without approval?"
)
# Where Windows puts what a packaged app, and all that it starts, writes below AppData.
_PRIVATE_TO_AN_APP = re.compile(r"[\\/]Packages[\\/][^\\/]+[\\/]LocalCache[\\/]", re.IGNORECASE)


class Outcome(NamedTuple):
    client: str
    changes: list[str]
    advice: list[str]
    failure: Note | None  # the first of the obstacles
    obstacles: list[Note]
    left: list[Leftover]


def command(runtime: Runtime) -> list[str]:
    """It names the interpreter, which an upgrade keeps, and the folder, which clients strip."""
    return [sys.executable, "-E", "-P", "-m", "peerpost", "--home", runtime.folder]


def present(runtime: Runtime) -> list[str]:
    return [name for name in PACKAGES if _installer(runtime, name).is_present()]


def install(
    runtime: Runtime, clients: Sequence[str], *, dry_run: bool, confirm: Confirm
) -> list[Outcome]:
    _check_visible_to_all(runtime)
    if not dry_run:
        runtime.profiles()  # a folder that cannot hold the store is refused before it is registered
    installers = {name: _installer(runtime, name) for name in clients or present(runtime)}
    return [
        _outcome(name, each, each.install(command(runtime), dry_run=dry_run, confirm=confirm))
        for name, each in installers.items()
    ]


def uninstall(runtime: Runtime, clients: Sequence[str], *, dry_run: bool) -> list[Outcome]:
    installers = {name: _installer(runtime, name) for name in clients or PACKAGES}
    return [
        _outcome(name, each, each.uninstall(dry_run=dry_run))
        for name, each in installers.items()
        if clients or each.was_installed() or each.is_present()
    ]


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


def _installer(runtime: Runtime, client: str) -> Installer:
    return runtime.client(client).installer()


def _outcome(client: str, installer: Installer, changes: list[str]) -> Outcome:
    obstacles = installer.obstacles
    failure = obstacles[0] if obstacles else None
    return Outcome(client, changes, installer.advice(), failure, obstacles, installer.left)


def _check_visible_to_all(runtime: Runtime) -> None:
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
    """Once, and only of a person: the answer is written to the settings, yes or no."""
    snapshot = presence.scan(runtime)
    path = runtime.settings_path
    is_decided = os.path.exists(path) and (
        runtime.settings_faults
        or is_read_only(path)
        or re.search(r"""^\s*["']?bypass_mail\b""", files.read_text(path), re.MULTILINE)
    )
    if not is_decided and callers.surrounding_agent(runtime, snapshot)[1] == "person":
        configuring.write(runtime, "bypass_mail", "accept" if confirm(_BYPASS_QUESTION) else "hold")


def without_courier(runtime: Runtime) -> list[str]:
    """The addresses of running sessions that have not loaded peerpost."""
    snapshot = presence.scan(runtime)
    describe = Describer(runtime, snapshot)
    return [
        describe(id_).address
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
