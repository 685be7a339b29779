"""The commands below `peerpost space`."""

from dataclasses import asdict

import click

from peerpost.actions import sessions, spaces
from peerpost.cli.invocation import Invocation, command
from peerpost.core.spaces import bounds, wire
from peerpost.core.text import clock_time, parse_duration, span

group = click.Group()
_ROLE = click.Choice(["admin", "member", "guest"])
_space_option = click.option(
    "--space", "given", metavar="SPACE", help="That Space, and not this profile's home."
)


@command(group=group)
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
    standing, home, why_unshared = spaces.join(call, invite, paths)
    shared = spaces.shared(call) if home == standing.space else None
    lines = [f"This profile is now {standing.role} in {standing.space}."]
    if shared:
        name = sessions.profile(call)
        lines.append(f"Its sessions are NAME.{name} there, NAME.{name}@{home} elsewhere.")
        if why_unshared:
            lines.append(f"No folder was added to what is shared: {why_unshared}.")
        lines += _shared_lines(shared)
    else:
        lines.append(f"Its home is still {home}." if home else "It has no home Space.")
        lines.append(f"Only a home Space lists sessions, so {standing.space} is shown none.")
    answer = {"space": standing.space, "role": standing.role, "home": bool(shared)}
    call.say(answer | {"shared": shared.folders if shared else []}, "\n".join(lines))


@command(group=group)
@click.argument("path", required=False)
def share(call: Invocation, path: str | None) -> None:
    """Show a folder's sessions to the home Space. '*' is every folder.

    A repository is shared with its worktrees. With no PATH, list what is shared.
    """
    if path is not None:
        spaces.share(call, path)
    _emit_shares(call)


@command(group=group)
@click.argument("path")
def unshare(call: Invocation, path: str) -> None:
    """Withdraw a folder's sessions from the home Space. '*' is every folder."""
    spaces.unshare(call, path)
    _emit_shares(call)


def _emit_shares(call: Invocation) -> None:
    shared, is_pending = spaces.shared(call), not spaces.wait_for_directory(call)
    lines = _shared_lines(shared)
    if is_pending:
        lines.append(
            "That holds for mail already. The hub's directory follows once the hub is reached."
        )
    answer = {"space": shared.space, "shared": shared.folders, "sessions": shared.sessions}
    call.say(answer | {"pending": is_pending}, "\n".join(lines))


def _shared_lines(shared: spaces.Shared) -> list[str]:
    return [
        f"{shared.space} can list and write to:",
        *(f"  {what}, but {why}" if why else f"  {what}" for what, why in shared.described),
        "Change that with `peerpost space share PATH` and `peerpost space unshare PATH`.",
    ]


@command(group=group)
@_space_option
@click.option("--force", is_flag=True, help="Even if the hub cannot be told.")
def leave(call: Invocation, given: str | None, force: bool) -> None:
    """Give up this profile's role in a Space, and forget it."""
    left = spaces.leave(call, given, force=force)
    call.emit({"space": left}, lambda: f"This profile has left {left}.")


@command(group=group)
@click.argument("name")
def create(call: Invocation, name: str) -> None:
    """Add a Space to your organization, with yourself as its admin."""
    full_name = spaces.create(call, name)
    text = f"Created {full_name}. Bring others in with `peerpost space invite --space {full_name}`."
    call.say({"space": full_name}, text)


@command(group=group)
@_space_option
@click.option("--role", type=_ROLE, default="member", show_default=True)
@click.option("--expires", default="7d", show_default=True, metavar="TIME", help="Such as 2h.")
def invite(call: Invocation, given: str | None, role: wire.Role, expires: str) -> None:
    """Print an invite that works once."""
    if (life_s := parse_duration(expires)) > bounds.LONGEST_INVITE_S:
        raise click.UsageError(f"An invite can last {span(bounds.LONGEST_INVITE_S)} at most.")
    line = spaces.invite(call, given, wire.NewInvite(role, life_s))
    call.emit({"invite": line}, lambda: line)


@command(group=group)
@_space_option
def members(call: Invocation, given: str | None) -> None:
    """List the profiles that have a role."""
    name, found = spaces.members(call, given)
    lines = [
        f"{each.role:<7}{each.did}  {each.name or '(at home elsewhere)'}"
        + (", suspended" if each.suspended else "")
        for each in found
    ]
    call.emit({"space": name, "members": [*map(asdict, found)]}, lambda: "\n".join(lines))


@command("link", group)
@_space_option
@click.option("--replace", is_flag=True, help="Make a new one. The old one then lists nothing.")
def contact_link(call: Invocation, given: str | None, replace: bool) -> None:
    """Print the contact link. Its holder can list nicknames and states, and cannot send."""
    line = spaces.contact_link(call, given, replace=replace)
    call.emit({"link": line}, lambda: line)


@command(group=group)
@click.argument("profile_did")
@click.argument("role", type=_ROLE)
@_space_option
def grant(call: Invocation, profile_did: str, role: wire.Role, given: str | None) -> None:
    """Give a profile a role. A guest may send in."""
    name, did = spaces.set_role(call, given, profile_did, role)
    call.emit({"space": name, "did": did, "role": role}, lambda: f"{did} is now {role} in {name}.")


@command(group=group)
@click.argument("profile_did")
@_space_option
def revoke(call: Invocation, profile_did: str, given: str | None) -> None:
    """Take a profile's role away, at once. It can no longer reply either."""
    name, did = spaces.set_role(call, given, profile_did, None)
    text = (
        f"{did} has no role in {name}. Whoever has the contact link can still list nicknames; "
        f"`peerpost space link --replace --space {name}` ends that."
    )
    call.say({"space": name, "did": did, "role": None}, text)


@command(group=group)
@click.argument("link_text", metavar="CONTACT_LINK")
@click.option("--replace", is_flag=True, help="Its hub has a new address or certificate.")
def add(call: Invocation, link_text: str, replace: bool) -> None:
    """Add another organization's Space."""
    standing = spaces.add(call, link_text, replace=replace)
    text = f"Added {standing.space}. `peerpost who --space {standing.space}` lists its sessions."
    if not standing.may_list:
        text = (
            f"Added {standing.space}, but this link does not list its sessions: it is an old one, "
            "or the Space is unlisted. A member prints the present one with `peerpost space link`."
        )
    if standing.role is None:
        text += f"\n{wire.grant_advice(sessions.profile_did(call), standing.space)}"
    answer = {"space": standing.space, "role": standing.role, "may_list": standing.may_list}
    call.say(answer, text)


@command(group=group)
@click.argument("profile_did")
def trust(call: Invocation, profile_did: str) -> None:
    """Accept this key for a profile name that had another."""
    name = spaces.trust(call, profile_did)
    call.emit({"did": profile_did, "profile": name}, lambda: f"{name} is now {profile_did}.")


@command("take-over", group)
def take_over(call: Invocation) -> None:
    """Make this copy of the state folder the profile. Any other copy stops."""
    spaces.take_over(call)
    text = "This machine now collects the profile's mail. Any other copy stops, and says so."
    call.say({"did": sessions.profile_did(call)}, text)


@command("new-profile", group)
def new_profile(call: Invocation) -> None:
    """Give this copy of the state folder its own key. It is then in no Space."""
    old_key, did = spaces.become_new_profile(call), sessions.profile_did(call)
    text = (
        f"This machine is now the profile {did}, in no Space. Name it with `peerpost profile "
        "NAME`, then get an invite and run `peerpost space join INVITE`."
    )
    if old_key:
        text += f" The old key is in {old_key}: delete that if another machine has it."
    call.say({"did": did, "old_key": old_key}, text)


@command(group=group)
@click.argument("setting", type=click.Choice(["listed", "unlisted"]))
@_space_option
def visibility(call: Invocation, setting: str, given: str | None) -> None:
    """List or unlist the Space. If listed, holders of the contact link can read its directory."""
    name = spaces.set_listed(call, given, listed=setting == "listed")
    call.emit({"space": name, "visibility": setting}, lambda: f"{name} is now {setting}.")


@command(group=group)
@_space_option
def audit(call: Invocation, given: str | None) -> None:
    """List each invite, join, grant and revocation."""
    name, rows = spaces.audit(call, given)
    lines = [
        " ".join(filter(None, [clock_time(row.at), row.action, row.subject, row.role]))
        + f", by {row.actor or 'the operator'}"
        for row in rows
    ]
    call.emit({"space": name, "audit": [*map(asdict, rows)]}, lambda: "\n".join(lines))
