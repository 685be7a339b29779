"""Registering peerpost with the clients, and taking it out again."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Installer
from peerpost.core.errors import EnvironmentFault, PeerpostError, unexpected
from peerpost.core.records import Note
from peerpost.host import files
from peerpost.runtime import listening
from peerpost.runtime.context import Office
from peerpost.sessions import callers, mailboxes, presence
from peerpost.sessions.roster import Describer, intake_of
from peerpost.setup import configuring

_BYPASS_QUESTION = (
    "A session that bypasses permissions would act on a peer's mail with nobody asked, so peerpost "
    "holds such mail until you approve it.\nLet it through without approval?"
)


class Outcome(NamedTuple):
    client: str
    changes: list[str]
    advice: list[str]
    failure: Note | None = None


def command(office: Office) -> list[str]:
    """It names the interpreter, which an upgrade keeps, and the folder, which clients strip."""
    return [sys.executable, "-E", "-P", "-m", "peerpost", "--home", office.folder]


def present(office: Office) -> list[str]:
    return [name for name in PACKAGES if office.client(name).installer().is_present()]


def install(
    office: Office, clients: Sequence[str], *, dry_run: bool, confirm: Callable[[str], bool]
) -> list[Outcome]:
    def act(installer: Installer) -> tuple[list[str], list[str]]:
        changes = installer.install(command(office), dry_run=dry_run, confirm=confirm)
        return changes, installer.advice()

    if not dry_run:
        office.profiles()  # a folder that cannot hold the store is refused before it is registered
    return [_attempt(office, name, act) for name in clients or present(office)]


def uninstall(office: Office, clients: Sequence[str], *, dry_run: bool) -> list[Outcome]:
    return [
        _attempt(office, name, lambda installer: (installer.uninstall(dry_run=dry_run), []))
        for name in clients or present(office)
    ]


def _attempt(
    office: Office, client: str, act: Callable[[Installer], tuple[list[str], list[str]]]
) -> Outcome:
    """One client's damaged settings do not keep the others from being set up."""
    try:
        return Outcome(client, *act(office.client(client).installer()))
    except (PeerpostError, OSError) as error:
        fault = error if isinstance(error, PeerpostError) else unexpected(error)
        return Outcome(client, [], [], Note(fault.code, fault.message))


def ask_about_bypass(office: Office, confirm: Callable[[str], bool]) -> None:
    """Once, and only of a person: the answer is written to the settings, yes or no."""
    presence.scan(office)
    is_decided = os.path.exists(office.settings_path) and (
        office.settings_faults or "bypass_mail" in files.read_text(office.settings_path)
    )
    if not is_decided and callers.surrounding_agent(office)[1] == "person":
        configuring.write(office, "bypass_mail", "accept" if confirm(_BYPASS_QUESTION) else "hold")


def without_courier(office: Office) -> list[str]:
    """The addresses of running sessions that have not loaded peerpost."""
    presence.scan(office)
    describe = Describer(office)
    return [
        describe(id_).address
        for id_, (sighting, *_) in office.live.items()
        if not listening.courier_of(office, id_)
        and not intake_of(office, office.session(id_), sighting).courier_is_due
    ]


def self_check(office: Office) -> str:
    """Pass a message through the store, by the registered command, and give its id."""

    def run(*arguments: str) -> dict[str, object]:
        done = subprocess.run(
            [*command(office), "--as", "self-check", *arguments, "--json"],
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
    mailboxes.retire(office, "self-check")
    return message_id
