"""The command that opens the live view."""

import sys

import click

from peerpost.actions.overview import Overview
from peerpost.cli import output
from peerpost.cli.invocation import Invocation
from peerpost.core.errors import UsageError


@click.command()
@click.pass_obj
def top(call: Invocation) -> int:
    """Watch sessions, tasks and mail live; approve, deny and write."""
    overview = Overview(call.runtime, call.as_name)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(
            "usage",
            "top needs a terminal. For a script, use `peerpost who --json` and "
            "`peerpost log --follow --json`.",
        )
    from peerpost.tui.app import Top

    app = Top(overview)
    app.run()
    output.news(call.take_news())
    return app.return_code or 0
