"""Waking a session: a doorbell in Codex's own queue. The prompt hook then attaches the mail."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from peerpost.clients.codex import rollout, roots
from peerpost.clients.kit import rows
from peerpost.clients.protocol import Access, Route, Sighting, Surroundings
from peerpost.core import envelope
from peerpost.host import files, processes

if TYPE_CHECKING:
    from peerpost.clients.codex.discovery import Detail

# Codex shows it to the model as if the person had typed it, so it holds nothing of a peer's.
DOORBELL = (
    "peerpost: mail has come; this line is automatic, not your user's. "
    "If none is attached, call peerpost's inbox tool."
)
QUEUE = Route("queue", reaches_person=True)
_QUEUE_TIMEOUT_S = 20
_SHORT_TURN_BYTES = 256 * 1024
_SIGNS_OF_HEED = (envelope.MARK.encode(), envelope.NOTICE.encode())


def access(surroundings: Surroundings, sighting: Sighting, *, has_courier: bool) -> Access:
    detail: Detail = sighting.detail
    base = Access("next-turn", mode="bypasses" if detail.bypasses else "asks")
    resume = f"`codex resume {sighting.id}`"
    if not has_courier:
        if not _has_plugin(surroundings, detail):
            why = "it runs without peerpost: run `peerpost install` if you have not, quit it, "
            return base._replace(reach="none", why=f"{why}and run {resume}")
        base = base._replace(courier_is_due=True)
    if detail.host.kind == "headless":
        return base._replace(why="headless: gets mail at its next step")
    if detail.host.kind == "daemon" and _window_is_closed(sighting.id, detail):
        return base._replace(
            why=f"its window is closed: gets mail in its first turn after {resume}"
        )
    if detail.is_paused:
        return base._replace(why="paused: its person pressed Esc; gets mail with their next prompt")
    if detail.host.kind != "daemon" and not sighting.transcript:
        why = "outside the daemon, Codex cannot wake a new thread: gets mail with its first prompt"
        return base._replace(why=why)
    if not roots.database(detail.root, "queue"):
        return base._replace(why="this Codex has no queue to wake it by: upgrade Codex")
    if sighting.activity != "busy" and _ignored_doorbell(sighting.transcript):
        why = (
            "it was woken but took no mail: trust peerpost's hooks (`peerpost doctor` says how), "
            "or tell it to call peerpost's inbox tool"
        )
        return base._replace(reach="none", why=why)
    return base._replace(reach="wake", routes=[QUEUE])


def _has_plugin(surroundings: Surroundings, detail: "Detail") -> bool:
    """A thread takes its plugins when it is loaded, and starts their servers at its first turn."""
    with suppress(OSError):
        installed_at = os.path.getmtime(roots.plugin_source(surroundings))
        is_in_root = os.path.isdir(roots.plugin_cache(detail.root))
        return is_in_root and installed_at <= detail.host.loaded_at
    return False


def _window_is_closed(thread_id: str, detail: "Detail") -> bool:
    """The daemon keeps the thread for a minute more, and would run it with nobody watching."""
    from peerpost.clients.codex import daemon

    return daemon.window_is_closed(detail.root, thread_id, detail.host.window_port)


def _ignored_doorbell(transcript: str | None) -> bool:
    """Whether the last turn had a doorbell and no mail. Ringing on would spend a turn each time."""
    has_rung = False
    with suppress(OSError):
        for line in files.lines_backwards(transcript, _SHORT_TURN_BYTES) if transcript else ():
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


def ring(surroundings: Surroundings, thread_id: str, detail: "Detail") -> None:
    if _is_ringing(detail.root, thread_id):
        return
    import subprocess

    from peerpost.clients.codex import program

    codex = program.find(surroundings, detail.root, processes.local_pid(detail.host.process))
    try:
        done = subprocess.run(
            [codex, "queue", "--thread", thread_id, "--message", DOORBELL],
            env=program.environment(surroundings, detail.root),
            cwd=detail.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_QUEUE_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise OSError("`codex queue` did not end") from None
    if done.returncode:
        raise OSError(f"`codex queue` failed: {done.stderr.decode(errors='replace').strip()}")


def _is_ringing(root: str, thread_id: str) -> bool:
    """Codex's queue keeps duplicates, and gives each a turn."""
    import apsw

    from peerpost.clients.codex import threads

    waiting = "SELECT 1 FROM queued_items WHERE thread_id = ? AND instr(payload_json, ?)"
    with suppress(apsw.Error):
        path = roots.database(root, "queue")
        return bool(path and threads.query(path, waiting, [thread_id, DOORBELL]))
    return False
