"""Noting what a resume will need to know: a session's mode, and how its run has ended."""

import json

from peerpost.clients.protocol import Hook
from peerpost.core import limits
from peerpost.host import termination
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import presence
from peerpost.store.rows import SessionRow


def note_hook(runtime: Runtime, row: SessionRow, hook: Hook) -> None:
    """It writes only when something has changed, which for most hooks nothing has."""
    launches = runtime.store.launches
    if hook.session_id != row.present_id:  # the conversation has left that window
        return
    if hook.kind == "end":
        if row.ending != "stopped" and (row.ending, hook.ending) != ("cut-off", "unclear"):
            launches.set_ending(row.id, hook.ending)
        return
    if hook.kind in ("start", "prompt", "bell") and row.ending != "open":
        launches.set_ending(row.id, "open")
    if hook.client_mode not in (None, row.client_mode):
        launches.set_client_mode(row.id, hook.client_mode)
    flags = None if hook.resume_flags is None else json.dumps(hook.resume_flags)
    if flags and flags != (row.resume_flags or "[]"):
        launches.set_resume_flags(row.id, flags)
    if hook.by_person or (row.prompted_at and hook.kind in ("stop", "error")):
        with runtime.store.unsynced_transaction():
            launches.set_prompted(row.id, runtime.now() if hook.by_person else None)


def note_activity(runtime: Runtime, snapshot: Snapshot, session_id: str) -> None:
    """No hook tells of Esc. So a prompt counts as at work only while the session is seen to be."""
    row = runtime.session(session_id)
    if not (row.ending == "open" and row.prompted_at):
        return
    sighting = presence.sighting_of(runtime, snapshot, session_id)
    if not sighting or sighting.activity in ("busy", "needs-person"):
        return
    # A client can look idle for a moment as its turn begins, or as a shutdown ends it.
    lasted_since = runtime.now() - limits.RECORDS_LAG_S
    if row.prompted_at < (sighting.activity_since or lasted_since) <= lasted_since:
        with runtime.store.unsynced_transaction():
            runtime.store.launches.set_prompted(row.id, None)


def note_termination(runtime: Runtime, session_id: str) -> None:
    """The courier got SIGTERM or has lost its terminal, and its client may tell of no end."""
    is_cut_off = termination.sender == "another" or termination.has_terminal()
    with runtime.store.transaction():
        if runtime.session(session_id).ending in ("open", "unclear"):
            runtime.store.launches.set_ending(session_id, "cut-off" if is_cut_off else "unclear")
