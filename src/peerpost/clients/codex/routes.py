"""Waking a session: a doorbell in Codex's own queue. The prompt hook then attaches the mail."""

import os
from contextlib import suppress

import apsw

from peerpost.clients import protocol
from peerpost.clients.codex import DOORBELL, daemon, rollout, roots, threads, windows
from peerpost.clients.codex.discovery import Detail
from peerpost.clients.kit import rows, stamps
from peerpost.clients.protocol import Access, Route, Sighting, Surroundings
from peerpost.core import envelope
from peerpost.host import files, processes

QUEUE = Route("queue", reaches_person=True)
_SHORT_TURN_BYTES = 256 * 1024
_SIGNS_OF_HEED = (envelope.MARK.encode(), envelope.NOTICE.encode())
_NEW_THREAD = "outside the daemon, Codex cannot wake a new thread: gets mail with its first prompt"
_TOOK_NO_MAIL = (
    "it was woken but took no mail: trust peerpost's hooks (`peerpost doctor` says how), "
    "or tell it to call peerpost's inbox tool"
)


class Routes(protocol.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        detail: Detail = sighting.detail
        base = Access("next-turn", mode="bypasses" if detail.bypasses else "asks")
        base = base._replace(opened_at=detail.host.loaded_at)
        if not has_courier:
            base = base._replace(remedy=_how_to_restart(self.surroundings, sighting))
            if not _has_plugin(self.surroundings, detail):
                why = "it runs without peerpost: run `peerpost install` if you have not, quit it, "
                return base._replace(
                    reach="none", why=f"{why}and run {_resume(self.surroundings, sighting)}"
                )
            base = base._replace(courier_is_due=True)
        if detail.host.kind == "headless":
            return base._replace(why="headless: gets mail at its next step")
        if absence := why_unwatched(self.surroundings, sighting):
            return base._replace(why=absence)
        if detail.is_paused and not _was_stopped_at_work(sighting):
            why = "paused: its person pressed Esc; gets mail with their next prompt"
            return base._replace(why=why)
        if detail.host.kind != "daemon" and not sighting.transcript:
            return base._replace(why=_NEW_THREAD)
        if not roots.database(detail.root, "queue"):
            return base._replace(why="this Codex has no queue to wake it by: upgrade Codex")
        with suppress(OSError):
            transcript = sighting.transcript
            if sighting.activity != "busy" and transcript and _ignored_doorbell(transcript):
                return base._replace(reach="none", why=_TOOK_NO_MAIL)
        return base._replace(reach="wake", routes=[QUEUE])

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        detail: Detail = sighting.detail
        if _was_stopped_at_work(sighting):
            daemon.start_turn(detail.root, detail.thread_id, DOORBELL)
        elif not _is_ringing(detail.root, detail.thread_id):
            from peerpost.clients.codex import program

            known = (
                daemon.thread(detail.root, detail.thread_id) if detail.host.kind == "daemon" else {}
            )
            if known and not (known.get("name") or known.get("preview")):
                # Or Codex would make a title of its first prompt, which is the doorbell.
                daemon.set_name(detail.root, detail.thread_id, f"Mail from {sender}")
            host_pid = processes.local_pid(detail.host.process)
            program.queue(self.surroundings, detail.root, host_pid, detail.thread_id, DOORBELL)


def _was_stopped_at_work(sighting: Sighting) -> bool:
    """Whether a worker's pause is from before it was loaded. A stop leaves what Esc does."""
    detail: Detail = sighting.detail
    is_from_before = sighting.activity_since == detail.host.loaded_at
    return detail.is_paused and sighting.surface == "background" and is_from_before


def _how_to_restart(surroundings: Surroundings, sighting: Sighting) -> str:
    """How a thread gets a new courier. The daemon keeps the plugin that it read first."""
    host = sighting.detail.host
    with suppress(processes.Hidden):
        shared = host.kind == "daemon" and processes.find(processes.local_pid(host.process) or 0)
        if shared and shared.started_at < _installed_at(surroundings):
            words = "app-server", "daemon", "restart"
            restart = roots.command(surroundings, sighting.root, None, *words).line()
            return f"run `{restart}` when no Codex session is at work, then type a prompt there"
    return f"quit it, run {_resume(surroundings, sighting)} and type a prompt"


def _has_plugin(surroundings: Surroundings, detail: Detail) -> bool:
    """Whether the thread was loaded after the install, so its first turn starts a courier."""
    is_in_root = os.path.isdir(roots.plugin_cache(detail.root))
    return is_in_root and _installed_at(surroundings) <= detail.host.loaded_at


def _installed_at(surroundings: Surroundings) -> float:
    """When the plugin was written. Zero if the state folder, but not Codex's copy, is gone."""
    with suppress(OSError):
        return os.path.getmtime(
            os.path.join(roots.plugin_source(surroundings), "peerpost", ".mcp.json")
        )
    return 0


def why_unwatched(surroundings: Surroundings, sighting: Sighting) -> str | None:
    """Why no window shows the thread, with the remedy. None if one does, or may."""
    detail: Detail = sighting.detail
    if sighting.surface == "background":  # it is meant to work with none
        return None
    if windows.is_closed(detail.root, detail.thread_id, detail.host):
        resume = _resume(surroundings, sighting)
        return f"its window is closed: gets mail in its first turn after {resume}"
    if windows.is_left(detail.thread_id, detail.in_window):
        back = f"type `/resume {detail.thread_id}` there, then a prompt"
        return f"its window has gone on to another conversation: {back}"
    return None


def _resume(surroundings: Surroundings, sighting: Sighting) -> str:
    command = roots.command(
        surroundings, sighting.root, sighting.cwd, "resume", sighting.detail.thread_id
    )
    return f"`{command.line()}`"


@stamps.kept_while(stamps.of_file)
def _ignored_doorbell(transcript: str) -> bool:
    """Whether the last turn had a doorbell and no mail. Ringing on would spend a turn each time."""
    has_rung = False
    for line in files.lines_backwards(transcript, _SHORT_TURN_BYTES):
        if b'"type":"task_started"' in line:
            break
        if any(sign in line for sign in _SIGNS_OF_HEED) or _read_inbox(line):
            return False
        if DOORBELL.encode() in line:
            has_rung |= rollout.texts_of(rollout.item_of(rows.parse(line))) == [DOORBELL]
    return has_rung


def _read_inbox(line: bytes) -> bool:
    row = rows.parse(line) if b'"McpToolCall"' in line else {}
    call = rows.part(rows.part(row, "payload"), "item")
    return (call.get("tool"), call.get("status")) == ("inbox", "completed")


def _is_ringing(root: str, thread_id: str) -> bool:
    """Whether a doorbell is queued already. Codex keeps duplicates, and gives each a turn."""
    waiting = "SELECT 1 FROM queued_items WHERE thread_id = ? AND instr(payload_json, ?)"
    with suppress(apsw.Error):
        path = roots.database(root, "queue")
        return bool(path and threads.query(path, waiting, [thread_id, DOORBELL]))
    return False
