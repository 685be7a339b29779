"""Commands for Spaces. Their work is loaded when one runs, and not for the list of commands."""

import logging
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any

import click

from peerpost.cli import output
from peerpost.cli.invocation import Invocation, command
from peerpost.core.settings import EVERYTHING
from peerpost.core.spaces import bounds
from peerpost.core.text import clock_time, parse_duration, span
from peerpost.runtime import link_process
from peerpost.runtime.context import Runtime

_ROLE = click.Choice(["admin", "member", "guest"])
_space_option = click.option(
    "--space", "given", metavar="SPACE", help="That Space, and not this profile's home."
)


@click.group()
def space() -> None:
    """Reach sessions on other machines and in other organizations."""


def _subcommand(name: str | None = None) -> Callable[[Any], click.Command]:
    def decorate(function: Any) -> click.Command:
        @wraps(function)
        def run(call: Invocation, **given: Any) -> None:
            from peerpost.spaces import announcing

            if news := announcing.take_sharing_news(call.runtime):
                output.warning(news)
            function(call, **given)

        space.add_command(made := command(name)(run))
        return made

    return decorate


@_subcommand()
@click.argument("invite")
@click.option(
    "--share",
    "paths",
    metavar="PATH",
    multiple=True,
    help="Share this folder, and not the repository that this runs in. '*' is all.",
)
def join(call: Invocation, invite: str, paths: tuple[str, ...]) -> None:
    """Redeem an invite. The first Space that makes this profile a member is its home."""
    from peerpost.spaces import contacts, membership, sharing

    runtime = call.runtime
    named = [sharing.checked(runtime, path) for path in paths]
    folders, why_none = (named, None) if named else sharing.repository_here(runtime)
    standing, home = membership.join(runtime, invite, folders), contacts.home(runtime)
    is_home = home is not None and home.name == standing.space
    name = runtime.profiles()[0]
    lines = [f"This profile is now {standing.role} in {standing.space}."]
    if is_home:
        lines.append(f"Its sessions are NAME.{name} there, NAME.{name}@{standing.space} elsewhere.")
        lines += [f"No folder was added to what is shared: {why_none}."] if why_none else []
        lines.append(_shares_text(runtime, standing.space))
    else:
        lines.append(f"Its home is still {home.name}." if home else "It has no home Space.")
        lines.append(f"Only a home Space lists sessions, so {standing.space} is shown none.")
    shared = sharing.current(runtime).folders if is_home else []
    answer = {"space": standing.space, "role": standing.role, "home": is_home, "shared": shared}
    call.emit(answer, lambda: "\n".join(lines))


@_subcommand()
@click.argument("path", required=False)
def share(call: Invocation, path: str | None) -> None:
    """Let the home Space list and write to the sessions in a folder; '*' is all.

    A repository is shared with its worktrees. With no PATH, list what is shared.
    """
    from peerpost.spaces import sharing

    if path is not None:
        sharing.share(call.runtime, path)
    _emit_shares(call)


@_subcommand()
@click.argument("path")
def unshare(call: Invocation, path: str) -> None:
    """Withdraw the sessions in a folder from the home Space; '*' is all."""
    from peerpost.spaces import sharing

    sharing.unshare(call.runtime, path)
    _emit_shares(call)


def _emit_shares(call: Invocation) -> None:
    from peerpost.spaces import contacts, sharing

    runtime, home = call.runtime, contacts.full_name(call.runtime, None)
    link_process.ring_link(runtime, to_survey=True)
    link_process.wait_for_link(runtime, lambda: sharing.is_hub_up_to_date(runtime, call.snapshot))
    shares, is_pending = (
        sharing.current(runtime),
        not sharing.is_hub_up_to_date(runtime, call.snapshot),
    )
    answer = {"space": home, "shared": shares.folders, "sessions": shares.sessions}
    pending = "\nThat holds for mail already. The hub's directory follows once the hub is reached."
    call.emit(
        answer | {"pending": is_pending},
        lambda: _shares_text(runtime, home) + (pending if is_pending else ""),
    )


def _shares_text(runtime: Runtime, home: str) -> str:
    from peerpost.spaces import sharing

    def line(what: str, folder: str | None) -> str:
        why_not = sharing.obstacle(runtime, folder)
        return f"  {what}, but {why_not}" if why_not else f"  {what}"

    shares = sharing.current(runtime)
    lines = [f"{home} can list and write to:", line("every mailbox", None)]
    for folder in shares.folders:
        if folder == EVERYTHING:
            lines.append(line("every session outside isolated_repos", None))
        else:
            lines.append(line(f"the sessions in {folder}", folder))
    for row in map(runtime.session, shares.sessions):
        what = f"{runtime.address(row.id)} in {row.cwd}, which had exchanged mail through it"
        lines.append(line(what, row.cwd))
    lines.append("Change that with `peerpost space share PATH` and `peerpost space unshare PATH`.")
    return "\n".join(lines)


@_subcommand()
@_space_option
@click.option("--force", is_flag=True, help="Even if the hub cannot be told.")
def leave(call: Invocation, given: str | None, force: bool) -> None:
    """Give up this profile's role in a Space, and forget it."""
    from peerpost.spaces import membership

    left = membership.leave(call.runtime, given, force=force)
    call.emit({"space": left}, lambda: f"This profile has left {left}.")


@_subcommand()
@click.argument("name")
def create(call: Invocation, name: str) -> None:
    """Add a Space to your organization, with yourself as its admin."""
    from peerpost.spaces import membership

    with membership.at(call.runtime, name, "Creating a Space") as (hub, full_name):
        hub.create_space(full_name)
    text = f"Created {full_name}. Bring others in with `peerpost space invite --space {full_name}`."
    call.emit({"space": full_name}, lambda: text)


@_subcommand()
@_space_option
@click.option("--role", type=_ROLE, default="member", show_default=True)
@click.option("--expires", default="7d", show_default=True, metavar="TIME", help="Such as 2h.")
def invite(call: Invocation, given: str | None, role: Any, expires: str) -> None:
    """Print an invite that works once."""
    from peerpost.core.spaces import wire
    from peerpost.spaces import membership

    if (life_s := parse_duration(expires)) > bounds.LONGEST_INVITE_S:
        raise click.UsageError(f"An invite can last {span(bounds.LONGEST_INVITE_S)} at most.")
    with membership.at(call.runtime, given, "Inviting") as (hub, name):
        line = hub.invite(name, wire.NewInvite(role, life_s))
    call.emit({"invite": line}, lambda: line)


@_subcommand()
@_space_option
def members(call: Invocation, given: str | None) -> None:
    """List the profiles that have a role."""
    from peerpost.spaces import membership

    with membership.at(call.runtime, given) as (hub, name):
        found = sorted(hub.members(name), key=lambda each: (each.role, each.name or ""))
    lines = [
        f"{each.role:<7}{each.did}  {each.name or '(at home elsewhere)'}"
        + ", suspended" * each.suspended
        for each in found
    ]
    call.emit({"space": name, "members": [*map(asdict, found)]}, lambda: "\n".join(lines))


@_subcommand("link")
@_space_option
@click.option("--replace", is_flag=True, help="Make a new one. The old one then lists nothing.")
def contact_link(call: Invocation, given: str | None, replace: bool) -> None:
    """Print the contact link. Its holder can list nicknames and states, and cannot send."""
    from peerpost.spaces import membership

    line = membership.contact_link(call.runtime, given, replace=replace)
    call.emit({"link": line}, lambda: line)


@_subcommand()
@click.argument("profile_did")
@click.argument("role", type=_ROLE)
@_space_option
def grant(call: Invocation, profile_did: str, role: Any, given: str | None) -> None:
    """Give a profile a role. A guest may send in."""
    from peerpost.spaces import membership

    did = membership.checked_did(profile_did)
    with membership.at(call.runtime, given, "Granting a role") as (hub, name):
        hub.grant(name, did, role)
    call.emit({"space": name, "did": did, "role": role}, lambda: f"{did} is now {role} in {name}.")


@_subcommand()
@click.argument("profile_did")
@_space_option
def revoke(call: Invocation, profile_did: str, given: str | None) -> None:
    """Take a profile's role away, at once. It can no longer reply either."""
    from peerpost.spaces import membership

    did = membership.checked_did(profile_did)
    with membership.at(call.runtime, given, "Revoking a role") as (hub, name):
        hub.revoke(name, did)
    text = (
        f"{did} has no role in {name}. Whoever has the contact link can still list nicknames; "
        f"`peerpost space link --replace --space {name}` ends that."
    )
    call.emit({"space": name, "did": did, "role": None}, lambda: text)


@_subcommand()
@click.argument("link_text", metavar="CONTACT_LINK")
@click.option("--replace", is_flag=True, help="Its hub has a new address or certificate.")
def add(call: Invocation, link_text: str, replace: bool) -> None:
    """Add another organization's Space."""
    from peerpost.core.spaces import wire
    from peerpost.spaces import keys, membership

    standing = membership.add(call.runtime, link_text, replace=replace)
    text = f"Added {standing.space}. `peerpost who --space {standing.space}` lists its sessions."
    if not standing.may_list:
        text = (
            f"Added {standing.space}, but this link does not list its sessions: it is an old one, "
            "or the Space is unlisted. A member prints the present one with `peerpost space link`."
        )
    if standing.role is None:
        text += f"\n{wire.grant_advice(keys.of(call.runtime).did, standing.space)}"
    answer = {"space": standing.space, "role": standing.role, "may_list": standing.may_list}
    call.emit(answer, lambda: text)


@_subcommand()
@click.argument("profile_did")
def trust(call: Invocation, profile_did: str) -> None:
    """Accept this key for a profile name that had another."""
    from peerpost.spaces import membership

    name = membership.trust(call.runtime, profile_did)
    call.emit({"did": profile_did, "profile": name}, lambda: f"{name} is now {profile_did}.")


@_subcommand("take-over")
def take_over(call: Invocation) -> None:
    """Make this copy of the state folder the profile. Any other copy stops."""
    from peerpost.spaces import copies, keys

    copies.take_over(call.runtime)
    text = "This machine now collects the profile's mail. Any other copy stops, and says so."
    call.emit({"did": keys.of(call.runtime).did}, lambda: text)


@_subcommand("new-profile")
def new_profile(call: Invocation) -> None:
    """Give this copy of the state folder a key of its own, in no Space."""
    from peerpost.spaces import copies, keys

    old_key = copies.become_new_profile(call.runtime)
    did = keys.of(call.runtime).did
    text = (
        f"This machine is now the profile {did}, in no Space. Name it with `peerpost profile "
        "NAME`, then get an invite and run `peerpost space join INVITE`."
    )
    kept = (
        f" The old key is in {old_key}: delete that if another machine has it." if old_key else ""
    )
    call.emit({"did": did, "old_key": old_key}, lambda: text + kept)


@_subcommand()
@click.argument("setting", type=click.Choice(["listed", "unlisted"]))
@_space_option
def visibility(call: Invocation, setting: str, given: str | None) -> None:
    """Say whether holders of the contact link can read the directory with no role."""
    from peerpost.spaces import membership

    with membership.at(call.runtime, given, "Changing a Space") as (hub, name):
        hub.set_listed(name, setting == "listed")
    call.emit({"space": name, "visibility": setting}, lambda: f"{name} is now {setting}.")


@_subcommand()
@_space_option
def audit(call: Invocation, given: str | None) -> None:
    """List each invite, join, grant and revocation."""
    from peerpost.spaces import membership

    with membership.at(call.runtime, given) as (hub, name):
        rows = hub.audit(name)
    lines = [
        " ".join(filter(None, [clock_time(row.at), row.action, row.subject, row.role]))
        + f", by {row.actor or 'the operator'}"
        for row in rows
    ]
    call.emit({"space": name, "audit": [*map(asdict, rows)]}, lambda: "\n".join(lines))


@click.command()
@click.option("--until-idle", is_flag=True, help="End when no session runs and no mail waits.")
@click.pass_obj
def link(call: Invocation, until_idle: bool) -> None:
    """Carry this profile's remote mail, in the foreground. It also starts by itself."""
    from peerpost.spaces import link

    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(message)s")
    logging.getLogger("peerpost").setLevel(logging.INFO)
    link.run(call.runtime, until_idle=until_idle)
