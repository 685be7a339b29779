"""Commands with which a person decides what reaches a session."""

import click

from peerpost.actions import consent
from peerpost.cli import mail_text, screen
from peerpost.cli.invocation import Invocation, command, complete_address
from peerpost.core.policy import RULES

_session_option = click.option(
    "--session",
    "address",
    metavar="ADDRESS",
    shell_complete=complete_address,
    help="Only this recipient.",
)


@command()
@click.argument("rule", type=click.Choice([*RULES, "default"]), required=False)
@_session_option
@click.option(
    "--from", "sender", metavar="ADDRESS", shell_complete=complete_address, help="Only this sender."
)
def policy(call: Invocation, rule: str | None, address: str | None, sender: str | None) -> None:
    """List or set what is accepted, held or refused. `default` takes a rule away."""
    if rule:
        chosen = next((each for each in RULES if each == rule), None)
        consent.set_policy(
            call, chosen, "*" if address is None else address, "*" if sender is None else sender
        )
    found = consent.policies(call)
    lines = [f"{each.rule} mail from {each.sender} to {each.session}" for each in found]
    call.emit({"policies": found}, lambda: "\n".join(lines) or "No policy is set.")


@command()
@click.argument("message_id", metavar="[ID]", required=False)
@_session_option
@click.option("--always", is_flag=True, help="Accept that sender for that session from now on.")
def approve(call: Invocation, message_id: str | None, address: str | None, always: bool) -> None:
    """Release a held message, or all of one session's. With neither, list what is held."""
    if message_id or address:
        _decide(call, message_id, address, approve=True, always=always)
        return
    if always:
        raise click.UsageError("Give an ID or --session. `peerpost approve` lists what is held.")
    found = consent.held(call)
    call.emit({"receipts": found}, lambda: mail_text.held(found) or "Nothing is held.")


@command()
@click.argument("message_id", metavar="[ID]", required=False)
@_session_option
def deny(call: Invocation, message_id: str | None, address: str | None) -> None:
    """Refuse a held message, or all of one session's."""
    if not message_id and not address:
        raise click.UsageError("Give an ID or --session. `peerpost approve` lists what is held.")
    _decide(call, message_id, address, approve=False)


def _decide(
    call: Invocation,
    message_id: str | None,
    address: str | None,
    *,
    approve: bool,
    always: bool = False,
) -> None:
    found = consent.decide(call, message_id, address, approve=approve, always=always)
    call.emit({"receipts": found}, lambda: screen.receipts(found))


@command()
@click.argument("address", required=False, shell_complete=complete_address)
@click.option("--folder", metavar="PATH", help="All such sessions in or below this folder.")
@click.option("--off", is_flag=True, help="Go back to not waking it.")
def wakeable(call: Invocation, address: str | None, folder: str | None, off: bool) -> None:
    """Let mail wake a session that a program keeps open. With no ADDRESS, list them."""
    if address or folder is not None:
        consent.set_wakeable(call, address, folder, is_on=not off)
    elif off:
        raise click.UsageError("Give an ADDRESS or --folder.")
    sessions, folders = consent.wakeable(call)
    text = "\n".join([*sessions, *folders]) or "Mail wakes no session that a program keeps open."
    call.emit({"sessions": sessions, "folders": folders}, lambda: text)
