"""Commands about who is there, and what they are called."""

import textwrap
import time

import click

from peerpost.actions import sessions
from peerpost.cli import output
from peerpost.cli.invocation import Invocation, command, complete_address
from peerpost.core import wording
from peerpost.core.records import Session, Turn
from peerpost.core.text import clock_time, one_line

_TURN_CHARS = 1000


@command()
@click.option("--all", "everyone", is_flag=True, help="Add stopped and archived sessions.")
@click.option("--repo", metavar="PATH", help="Only this repository, with all its worktrees.")
@click.option("--space", metavar="SPACE", help="That Space's directory, not this machine.")
def who(call: Invocation, everyone: bool, repo: str | None, space: str | None) -> None:
    """List the sessions, and whether they can be reached."""
    found = sessions.who(call, everyone=everyone, repo=repo, space=space)

    def text() -> str:
        from peerpost.cli import table

        if space is not None:
            return "\n".join(map(wording.session, found.sessions)) or "No session is listed there."
        if not found.sessions:
            return (
                "No session is running. `peerpost who --all` adds stopped ones."
                if not everyone
                else "No session was found."
            )
        return table.render(found.sessions, sessions.profile(call), time.time())

    call.emit(found, text)
    output.problems([] if call.json else found.problems)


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
    details = "\n".join([_details(session), *(f"  task     {wording.task(t)}" for t in tasks)])
    blocks = [details, *map(_turn, found), why]
    said, tools = ([t for t in found if (t.role == "tool") == is_tool] for is_tool in (False, True))
    call.emit(
        session._asdict() | {"turns": said, "turns_left_out": why, "tools": tools, "tasks": tasks},
        lambda: "\n\n".join(filter(None, blocks)),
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


def _details(session: Session) -> str:
    primary = " (primary checkout)" if session.primary_checkout else ""
    facts = {
        "id": session.id,
        "handle": session.handle,
        "shown as": session.display_name,
        "title": session.title,
        "client": " ".join(filter(None, (session.client, session.surface))),
        "folder": session.cwd and session.cwd + primary,
        "branch": session.branch,
        "state": ", ".join(dict.fromkeys([session.state, wording.activity(session)])),
        "reach": " - ".join(filter(None, (session.reach, session.why))),
        "context": f"{session.context_tokens:,} tokens" if session.context_tokens else None,
        "remote": wording.remote(session) if session.did or session.remote_why else None,
        "did": session.did if session.did != session.id else None,
    }
    lines = [f"  {key:<9}{one_line(value, 400)}" for key, value in facts.items() if value]
    return "\n".join([session.address, *lines, *(f"  {remark}" for remark in session.remarks)])


def _turn(turn: Turn) -> str:
    if turn.role == "tool":
        return f"tool: {turn.text}"
    text = turn.text if len(turn.text) <= _TURN_CHARS else turn.text[:_TURN_CHARS] + "…"
    when = f", {clock_time(turn.at)}" if turn.at else ""
    return f"{turn.role}{when}\n{textwrap.indent(text, '  ')}"


@command()
@click.argument("address", shell_complete=complete_address)
def forget(call: Invocation, address: str) -> None:
    """Declare an unknown session stopped. It comes back if it shows life."""
    session = sessions.forget(call, address)
    call.emit(session, lambda: f"{session.address} now counts as {session.state}.")
