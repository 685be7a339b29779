"""Commands that look after the store."""

import click

from peerpost.actions import backups
from peerpost.cli.invocation import Invocation, command
from peerpost.core.text import count

_file_argument = click.argument("file", type=click.Path(readable=False))


@command()
@_file_argument
def backup(call: Invocation, file: str) -> None:
    """Copy all mail, names and policies to FILE. Sessions may go on running."""
    made = backups.backup(call.runtime, file)
    call.say(made, f"Wrote {made.path}, with {count(made.messages, 'message')}.")


@command()
@_file_argument
def restore(call: Invocation, file: str) -> None:
    """Go back to a backup. The present store is moved aside, not merged."""
    made = backups.restore(call.runtime, file)
    call.say(made, _outcome("Restored", made))


@command()
def repair(call: Invocation) -> None:
    """Replace a damaged store by all that can still be read of it."""
    made = backups.repair(call.runtime)
    call.say(made, _outcome("Kept", made) if made.moved_aside else "The store is sound.")


def _outcome(verb: str, made: backups.Copy) -> str:
    aside = f" The store from before is now {made.moved_aside}." if made.moved_aside else ""
    return f"{verb} {count(made.messages, 'message')}.{aside}"
