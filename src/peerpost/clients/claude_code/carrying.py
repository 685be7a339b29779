"""The ways into a running session: its inbox socket, and a watched file as a bell."""

import json
import os
import sys
import time

from peerpost.clients.claude_code import launch
from peerpost.clients.claude_code.registry import Record
from peerpost.clients.protocol import Intake, Route, Surroundings
from peerpost.host import pipes

SENDER_PREFIX = "peerpost:"
# The client drops a line of over 1,048,576 characters, and a smaller batch spares the context.
SOCKET = Route("socket", 400_000, lambda text: len(json.dumps(text, ensure_ascii=False)))
BELL = Route("bell")
_RESTART = "run `peerpost install` if you have not, then restart it with `claude --resume`"


def intake(record: Record, *, has_courier: bool) -> Intake:
    terms = launch.terms(record)
    base = Intake(
        "wake",
        mode="bypasses" if terms.bypasses else "asks",
        rule=terms.inbound,
        rule_why=f"crossSessionInbound in {terms.inbound_place}",
    )
    if record.surface == "headless":
        # A frame would add a turn, and change what the run prints.
        if has_courier:
            return base._replace(reach="next-turn", why="headless: gets mail at its next step")
        return base._replace(reach="none", why=f"headless, without peerpost: {_RESTART}")
    if has_courier:
        return base._replace(routes=[SOCKET, BELL] if record.socket else [BELL])
    if not record.socket or sys.platform == "win32":
        return base._replace(reach="none", why=f"it runs without peerpost: {_RESTART}")
    if terms.bypasses and not terms.inbound_place:
        # Mail from outside would open a dialog in a session that is meant to run unattended.
        why = f"it bypasses permissions and runs without peerpost: {_RESTART}"
        return base._replace(reach="none", why=why)
    return base._replace(routes=[SOCKET])


def carry(surroundings: Surroundings, record: Record, route: Route, text: str, sender: str) -> None:
    if route.name == BELL.name:
        with open(bell_path(surroundings, record.pid), "w", encoding="ascii") as bell:
            bell.write(str(time.time()))
        return
    address = SENDER_PREFIX + sender
    tag = f'<cross-session-message from="{address}" from-name="{sender}">'
    lines: list[dict[str, object]] = [
        {
            "type": "user",
            "message": {"role": "user", "content": f"{tag}\n{text}\n</cross-session-message>"},
            "from": address,
            "session_id": record.session_id,  # the client drops the frame if it has switched
        }
    ]
    # The token is the session's own, and goes to no other's socket.
    token = surroundings.environment.get("CLAUDE_CODE_MESSAGING_TOKEN")
    if token and surroundings.environment.get("CLAUDE_CODE_MESSAGING_SOCKET") == record.socket:
        lines.insert(0, {"type": "auth", "token": token})
    payload = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    pipes.post(record.socket or "", payload.encode())


def bell_path(surroundings: Surroundings, pid: int) -> str:
    folder = os.path.join(surroundings.state_folder, "bells")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    return os.path.join(folder, f"claude-code-{pid}")
