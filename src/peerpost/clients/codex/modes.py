"""Codex's modes: a sandbox and, unless it is the usual one, an approval policy after a slash."""

import os
import tomllib
from contextlib import suppress

import apsw

from peerpost.clients.codex import rollout, roots, threads
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.launcher import PermissionMode
from peerpost.host import git

_SANDBOXES = ("read-only", "workspace-write", "danger-full-access")
_POLICIES = ("untrusted", "on-request", "never")
_USUAL_POLICY = "on-request"


def of(sandbox: object, policy: object) -> PermissionMode:
    """Make a mode. A sandbox that is not known counts as read-only, and a policy as the usual."""
    box = next((each for each in _SANDBOXES if each == sandbox), _SANDBOXES[0])
    asking = next((each for each in _POLICIES if each == policy), _USUAL_POLICY)
    return PermissionMode(
        name=box if asking == _USUAL_POLICY else f"{box}/{asking}",
        acts_unasked=rollout.bypasses(asking, {"type": box}),
        width=(_SANDBOXES.index(box), _POLICIES.index(asking)),
    )


def named(name: str | None) -> PermissionMode:
    sandbox, _, policy = (name or "").partition("/")
    return of(sandbox, policy)


def every() -> list[PermissionMode]:
    boxes = ("workspace-write", "read-only", "danger-full-access")
    return [of(box, policy) for policy in (_USUAL_POLICY, "untrusted", "never") for box in boxes]


def as_parameters(mode: PermissionMode) -> Row:
    sandbox, _, policy = mode.name.partition("/")
    return {"sandbox": sandbox, "approvalPolicy": policy or _USUAL_POLICY}


def in_reply(reply: Row) -> PermissionMode:
    """Read the mode from the daemon's reply to a start or a resume."""
    kinds = {"readOnly": "read-only", "workspaceWrite": "workspace-write"}
    kind = rows.text(rows.part(reply, "sandbox"), "type") or ""
    return of(kinds.get(kind, "danger-full-access"), reply.get("approvalPolicy"))


def saved(root: str, thread_id: str) -> PermissionMode | None:
    """Read the mode that a resume restores. Before its first turn a thread has none."""
    statement = (
        "SELECT approval_mode, sandbox_policy FROM threads WHERE id = ? AND model IS NOT NULL"
    )
    with suppress(apsw.Error):
        for row in threads.query(roots.database(root, "state") or "", statement, [thread_id]):
            text = rows.text(row, "sandbox_policy") or ""
            sandbox = rows.parse(text)
            kind = "workspace-write" if '"access":"write"' in text else sandbox.get("type")
            is_open = rollout.bypasses(None, sandbox) or '"unrestricted"' in text
            return of("danger-full-access" if is_open else kind, row["approval_mode"])
    return None


def settings(folder: str) -> Row:
    with suppress(OSError, ValueError), open(os.path.join(folder, "config.toml"), "rb") as file:
        return tomllib.load(file)
    return {}


def trust(root: str, folder: str) -> str | None:
    """What the person has decided about the folder, its checkout or its repository."""
    found = git.checkout(folder)
    decided = {
        os.path.normcase(os.path.realpath(path)): table
        for path, table in rows.part(settings(root), "projects").items()
    }
    places = map(os.path.normcase, filter(None, [folder, found.worktree, found.repo]))
    levels = (rows.text(rows.part(decided, place), "trust_level") for place in places)
    return next(filter(None, levels), None)


def usual(root: str, folder: str) -> PermissionMode:
    """The mode that the person's settings give a new thread there."""
    chosen, is_trusted = settings(root), trust(root, folder) == "trusted"
    for place in filter(None, [git.checkout(folder).worktree, folder] if is_trusted else []):
        chosen |= settings(os.path.join(place, ".codex"))
    sandbox = chosen.get("sandbox_mode", "workspace-write" if is_trusted else "read-only")
    return of(sandbox, chosen.get("approval_policy"))
