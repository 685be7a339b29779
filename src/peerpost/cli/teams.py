"""Commands for groups and watches."""

import math

import click

from peerpost.actions import teams
from peerpost.actions.calls import Timeout
from peerpost.cli import screen
from peerpost.cli.invocation import SECONDS, WAIT_RAN_OUT, Invocation, command, complete_address
from peerpost.cli.screen import Line
from peerpost.core import looks, wording
from peerpost.core.records import Group
from peerpost.core.text import some


@command()
@click.argument("action", type=click.Choice(["list", "add", "remove"]), default="list")
@click.argument("name", required=False)
@click.argument("members", metavar="[ADDRESS...]", nargs=-1, shell_complete=complete_address)
def group(call: Invocation, action: str, name: str | None, members: tuple[str, ...]) -> None:
    """List groups, or change one. Send to it as +NAME.

    Removing with no ADDRESS removes the whole group.
    """
    if action == "add" and name and members:
        found = teams.add_to_group(call, name, ",".join(members))
    elif action == "remove" and name:
        found = teams.remove_from_group(call, name, ",".join(members) or None)
    elif action == "list" and not members:
        found = teams.list_groups(call, name)
    else:
        raise click.UsageError("Write `group add NAME ADDRESS...` or `group remove NAME`.")
    call.emit({"groups": found}, lambda: _members(found) or "There is no group but +repo.")


def _members(groups: list[Group]) -> list[Line]:
    """A terminal gets as many members on a line as fit."""
    width = screen.table_width() or math.inf
    lines: list[Line] = []
    for each in groups:
        line = [(each.name, "bold"), (":", "")]
        for member in each.members:
            style = looks.STYLES.get(looks.activity(member), "")
            spans = [(f" {member.address} (", ""), (wording.activity(member), style), (")", "")]
            spans += [(",", "")] if member is not each.members[-1] else []
            if sum(len(text) for text, _ in [*line, *spans]) > width:
                lines.append(line)
                line = [(" " * (len(each.name) + 1), "")]
            line += spans
        lines.append(line)
    return lines


@command()
@click.argument("address", metavar="ADDRESS[,ADDRESS...]", shell_complete=complete_address)
@click.option(
    "--for",
    "event",
    type=click.Choice(wording.WATCH_EVENTS),
    default="any",
    show_default=True,
    help="What to be told of.",
)
@click.option("--wait", type=SECONDS, help="Wait here for at most this long.")
@click.option("--cancel", is_flag=True, help="End a watch that a session has set.")
def watch(call: Invocation, address: str, event: str, wait: float | None, cancel: bool) -> int:
    """Be told once when a session changes.

    That is when it goes idle, stops, comes back or needs its person.
    In a terminal it waits, for the first of several.
    Inside a session it returns, and the notice wakes that session.
    """
    waits_here, happened = not cancel and (call.caller.is_mailbox or wait is not None), None
    if cancel:
        sessions, text = teams.unwatch(call, address), "The watch has ended."
    elif waits_here:
        timeout = Timeout(math.inf if wait is None else wait)
        session, happened = teams.wait_for(call, address, event, timeout)
        sessions = [session]
        text = (
            f"{session.address} {wording.EVENT_WORDS[happened]}"
            if happened
            else "The wait ran out."
        )
    else:
        sessions = teams.watch(call, address, event, needs_courier=True)
        text = (
            f"Watching {some([s.address for s in sessions], 20)}: a notice for each will wake you."
        )
    call.say({"session": sessions[0], "sessions": sessions, "event": happened}, text)
    return WAIT_RAN_OUT if waits_here and not happened else 0
