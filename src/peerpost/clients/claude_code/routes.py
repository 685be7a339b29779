"""The ways into a running session: its inbox socket, and a watched file as a bell."""

import json
import math
import os
import sys
import time

from peerpost.clients import protocol
from peerpost.clients.claude_code import launch
from peerpost.clients.claude_code.jobs import Job
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.protocol import Access, Command, Route, Sighting, Surroundings
from peerpost.core import limits
from peerpost.host import pipes, processes

SENDER_PREFIX = "peerpost:"
# The client drops a line of over 1,048,576 characters, and a smaller batch spares the context.
SOCKET = Route(
    "socket",
    400_000,
    lambda text: len(json.dumps(text, ensure_ascii=False)),
    reaches_person=True,
    is_screened=True,
)
BELL = Route("bell")
_AFTER_DIALOG_S = 3
_dialog_seen_at: dict[int, float] = {}
STRICT = "--strict-mcp-config keeps peerpost's server out, so it has no tools and its hooks fail"
_REOPEN = "quit the desktop app, start it again and open the session"
_RECONNECT = "type /mcp there and reconnect peerpost, or restart and resume it"


class Routes(protocol.Routes):
    def access(self, sighting: Sighting, *, has_courier: bool) -> Access:
        if sighting.detail is None:
            return Access("next-turn", "it keeps no registry record: gets mail at its next step")
        if isinstance(job := sighting.detail, Job):
            dialog = f"a dialog keeps it from starting: answer it in `claude attach {job.short_id}`"
            why = dialog if job.dialog else "it is starting: mail waits"
            return Access("none", why, courier_is_due=True)
        record: Record = sighting.detail
        terms = launch.terms(record, is_here=processes.local_pid(sighting.process) is not None)
        base = Access(
            "wake",
            mode="bypasses" if terms.bypasses else "asks",
            rule=terms.inbound,
            rule_why=f"crossSessionInbound in {terms.inbound_place}",
            remedy=_REOPEN if record.surface == "desktop" else _RECONNECT,
        )
        if not has_courier:
            return _without_courier(self.surroundings, record, terms, base)
        routes = [SOCKET] if record.socket else []
        routes += [BELL] if _is_armed(self.surroundings, record) else []
        if record.surface == "headless":
            # A frame would add a turn, and change what the run prints.
            base = base._replace(reach="next-turn", why="headless: gets mail at its next step")
            return base._replace(routes_if_allowed=routes if terms.is_kept_open else ())
        if not routes:
            why = f"it has no inbox socket, and began before peerpost: {_restart(record)}"
            return base._replace(reach="next-turn", why=why)
        return base._replace(routes=[] if _is_at_a_dialog(record) else routes)

    def carry(self, sighting: Sighting, route: Route, text: str, sender: str) -> None:
        record: Record = sighting.detail
        environment = self.surroundings.environment
        if route.name == BELL.name:
            with open(bell_path(self.surroundings, record.pid), "w", encoding="ascii") as bell:
                bell.write(str(time.time()))
            return
        address = SENDER_PREFIX + sender
        tag = f'<cross-session-message from="{address}">'
        lines: list[dict[str, object]] = [
            {
                "type": "user",
                "message": {"role": "user", "content": f"{tag}\n{text}\n</cross-session-message>"},
                "from": address,
                "session_id": record.session_id,  # the client drops the frame if it has switched
            }
        ]
        # The token is the session's own, and goes to no other's socket.
        token = environment.get("CLAUDE_CODE_MESSAGING_TOKEN")
        if token and environment.get("CLAUDE_CODE_MESSAGING_SOCKET") == record.socket:
            lines.insert(0, {"type": "auth", "token": token})
        payload = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        pipes.post(record.socket or "", payload.encode())


def _without_courier(
    surroundings: Surroundings, record: Record, terms: launch.Terms, base: Access
) -> Access:
    """Tell how to reach a session by its socket alone, with no hook to screen what comes."""
    if terms.may_bypass and not terms.bypasses:
        base = base._replace(mode="unknown")
    remedy = f"run `peerpost install` if you have not, then {_restart(record)}"
    if terms.lacks_server and os.path.exists(mcp_config(surroundings)):
        remedy = strict_remedy(surroundings)
        base = base._replace(fault=STRICT, remedy=remedy)
    if record.surface == "headless":
        return base._replace(reach="none", why=f"headless, without peerpost: {remedy}")
    if not record.socket or sys.platform == "win32":
        return base._replace(reach="none", why=f"it runs without peerpost: {remedy}")
    if terms.bypasses and not terms.inbound_place:
        # Mail from outside would open a dialog in a session that is meant to run unattended.
        why = f"it bypasses permissions and runs without peerpost: {remedy}"
        return base._replace(reach="none", why=why)
    return base._replace(routes=[SOCKET])


def _restart(record: Record) -> str:
    return _REOPEN if record.surface == "desktop" else "restart and resume it"


def mcp_config(surroundings: Surroundings) -> str:
    """The installer's file that gives a strict session the server which the hooks call."""
    return os.path.join(surroundings.state_folder, "plugins", "claude-code", "mcp-config.json")


def strict_remedy(surroundings: Surroundings) -> str:
    option = Command(["--mcp-config", mcp_config(surroundings)]).line()
    return f"add `{option}` to its command line"


def _is_at_a_dialog(record: Record) -> bool:
    """Whether a dialog is or just was open. Its answer can switch the session under a frame."""
    if record.awaits_permission:
        _dialog_seen_at[record.pid] = time.monotonic()
    return time.monotonic() - _dialog_seen_at.get(record.pid, -math.inf) < _AFTER_DIALOG_S


def bell_path(surroundings: Surroundings, pid: int) -> str:
    return os.path.join(surroundings.state_folder, "bells", f"claude-code-{pid}")


def arm_bell(surroundings: Surroundings, pid: int) -> str:
    """Create the file that a hook asks the client to watch, and give its path. Raises OSError."""
    path = bell_path(surroundings, pid)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(path, "w", encoding="ascii"):
        return path


def _is_armed(surroundings: Surroundings, record: Record) -> bool:
    try:
        written_at = os.path.getmtime(bell_path(surroundings, record.pid))
    except OSError:
        return False
    return written_at >= record.started_at - limits.RECORDS_LAG_S  # or an earlier process left it
