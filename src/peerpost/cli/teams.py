"""Commands for groups and watches."""

import math

import click

from peerpost.cli.invocation import SECONDS, WAIT_RAN_OUT, Invocation, command, complete_address
from peerpost.core import wording
from peerpost.core.errors import Refused
from peerpost.core.records import Group
from peerpost.runtime.listening import Timeout
from peerpost.sessions import groups, presence, roster, watching


@command()
@click.argument("action", type=click.Choice(["list", "add", "remove"]), default="list")
@click.argument("name", required=False)
@click.argument("members", metavar="[ADDRESS...]", nargs=-1, shell_complete=complete_address)
def group(call: Invocation, action: str, name: str | None, members: tuple[str, ...]) -> None:
    """List groups, or change one. Send to it as +NAME.

    Removing with no ADDRESS removes the whole group.
    """
    runtime, you = call.runtime, call.onlooker
    if action == "add" and name and members:
        groups.add(runtime, name, ",".join(members))
    elif action == "remove" and name:
        groups.remove(runtime, name, ",".join(members) or None)
    elif action != "list" or members:
        raise click.UsageError("Write `group add NAME ADDRESS...` or `group remove NAME`.")
    found = groups.listed(runtime, you, None if action == "remove" else name)
    call.emit(
        {"groups": found}, lambda: "\n".join(map(_members, found)) or "There is no group but +repo."
    )


def _members(group: Group) -> str:
    members = (f"{each.address} ({wording.activity(each)})" for each in group.members)
    return f"{group.name}: {', '.join(members)}"


@command()
@click.argument("address", shell_complete=complete_address)
@click.option(
    "--for",
    "event",
    type=click.Choice(watching.EVENTS),
    default="any",
    show_default=True,
    help="What to be told of.",
)
@click.option("--wait", type=SECONDS, help="Wait here for at most this long.")
@click.option("--cancel", is_flag=True, help="End a watch that a session has set.")
def watch(call: Invocation, address: str, event: str, wait: float | None, cancel: bool) -> int:
    """Be told once when a session goes idle, stops, comes back or needs its person.

    In a terminal it waits. Inside a session it returns, and the notice wakes that session.
    """
    runtime, caller = call.runtime, call.caller
    wanted = watching.prepare(runtime, caller, address, event)
    waits_here = not cancel and (caller.is_mailbox or wait is not None)
    happened, text = None, f"Watching {runtime.address(wanted.session)}: a notice will wake you."
    if cancel:
        watching.stop(runtime, wanted)
        text = "The watch has ended."
    elif waits_here:
        timeout = Timeout(math.inf if wait is None else wait)
        happened, wanted = watching.wait(runtime, wanted, timeout)
        text = watching.sentence(runtime, wanted, happened) if happened else "The wait ran out."
    elif presence.courier_of(runtime, caller.id):
        watching.start(runtime, wanted)
    else:
        raise Refused(
            "not-allowed",
            "This session runs without peerpost's courier, so no notice could wake it. Add "
            "--wait SECONDS, or run `peerpost install` and restart the session.",
        )
    session = roster.Describer(runtime, caller.id)(wanted.session)
    call.emit({"session": session, "event": happened}, lambda: text)
    return WAIT_RAN_OUT if waits_here and not happened else 0
