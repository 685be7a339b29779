"""The command that opens the live view."""

import sys

import click

from peerpost.cli.invocation import Invocation
from peerpost.core.errors import UsageError
from peerpost.sessions import callers, mailboxes


@click.command()
@click.pass_obj
def top(call: Invocation) -> int:
    """Watch sessions and mail live; approve, deny and write."""
    callers.require_person(call.runtime, "The live view")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(
            "usage",
            "top needs a terminal. For a script, use `peerpost who --json` and "
            "`peerpost log --follow --json`.",
        )
    if call.as_name is not None:
        mailboxes.use(call.runtime, call.as_name)
    from peerpost.tui.app import Top

    app = Top(call.runtime, call.as_name)
    app.run()
    return app.return_code or 0
