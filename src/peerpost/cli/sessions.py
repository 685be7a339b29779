"""Commands about who is there, and what they are called."""

import time
from collections.abc import Sequence

import click

from peerpost.actions import sessions
from peerpost.cli import output, roster, screen
from peerpost.cli.invocation import Invocation, command, complete_address
from peerpost.cli.screen import Line
from peerpost.core import looks, wording
from peerpost.core.records import Session, Task, Turn
from peerpost.core.text import clock_time

_TURN_CHARS = 1000


@command()
@click.option("--all", "everyone", is_flag=True, help="Add stopped and archived sessions.")
@click.option("--repo", metavar="PATH", help="Only this repository, with all its worktrees.")
@click.option("--space", metavar="SPACE", help="That Space's directory, not this machine.")
def who(call: Invocation, everyone: bool, repo: str | None, space: str | None) -> None:
    """List the sessions, and whether they can be reached."""
    found = sessions.who(call, everyone=everyone, repo=repo, space=space, with_sizes=call.json)

    def text() -> list[Line]:
        listing = sessions.in_home_space(call) if space is None and repo is None else None
        if found.sessions or (listing and listing.sessions):
            return roster.render(found, listing, sessions.profile(call), time.time())
        if space is not None:
            return screen.prose("No session is listed there.")
        hint = "No session is running. `peerpost who --all` adds stopped ones."
        return screen.prose("No session was found." if everyone else hint)

    output.problems([] if call.json else found.problems)  # first, or they would displace the header
    call.emit(found, text)


@command()
def whoami(call: Invocation) -> None:
    """Show your own address and id."""
    me = sessions.whoami(call)
    call.emit(me, lambda: _details(me))


@command()
@click.argument("address", shell_complete=complete_address)
@click.option("--turns", default=6, show_default=True, type=click.IntRange(0, 1000), metavar="N")
def show(call: Invocation, address: str, turns: int) -> None:
    """Show one session and its last turns."""
    session, found, why, tasks = sessions.show(call, address, turns)
    blocks = [_details(session, tasks), *map(_turn, found), screen.prose(why or "")]
    said, tools = ([t for t in found if (t.role == "tool") == is_tool] for is_tool in (False, True))
    call.emit(
        session._asdict() | {"turns": said, "turns_left_out": why, "tools": tools, "tasks": tasks},
        lambda: screen.spaced(blocks),
    )


@command()
@click.argument("nickname", metavar="NAME")
@click.option(
    "--session",
    "address",
    metavar="ADDRESS",
    shell_complete=complete_address,
    help="Name that session, not yourself.",
)
def name(call: Invocation, nickname: str, address: str | None) -> None:
    """Give a session a nickname."""
    if address is None and call.as_name is None and call.caller.is_mailbox:
        raise click.UsageError("Outside a session, say which one to name: --session ADDRESS.")
    session = sessions.name(call, nickname, address)
    call.emit(session, lambda: f"{session.handle} is now {session.address}")


@command()
@click.argument("new_name", metavar="[NAME]", required=False)
def profile(call: Invocation, new_name: str | None) -> None:
    """Show or set this profile's name, the end of every address."""
    current = sessions.profile(call, new_name)
    did = sessions.profile_did(call) if call.json else None
    call.emit({"name": current, "did": did}, lambda: current)


def _details(session: Session, tasks: Sequence[Task] = ()) -> list[Line]:
    lines: list[Line] = [[(session.address, "bold")]]
    for key, value in wording.facts(session, tasks):
        style = looks.STYLES.get(looks.activity(session), "") if key == "state" else ""
        lines += screen.paragraph(value, (f"  {key:<9}", "dim"), style=style)
    return lines


def _turn(turn: Turn) -> list[Line]:
    if turn.role == "tool":
        return [[(f"tool: {turn.text}", "dim")]]
    text = turn.text if len(turn.text) <= _TURN_CHARS else turn.text[:_TURN_CHARS] + "…"
    when = f", {clock_time(turn.at)}" if turn.at else ""
    return [[(turn.role, "bold"), (when, "dim")], *screen.quoted(text)]


@command()
@click.argument("address", shell_complete=complete_address)
def forget(call: Invocation, address: str) -> None:
    """Declare an unknown session stopped. It comes back if it shows life."""
    session = sessions.forget(call, address)
    call.emit(session, lambda: f"{session.address} now counts as {session.state}.")
