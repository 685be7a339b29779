"""Where Goose keeps things. A root is its data folder, which holds `sessions/sessions.db`."""

import os
import sys

from peerpost.clients.protocol import Depth, Surroundings

SESSION_VARIABLE = "AGENT_SESSION_ID"


def own_id_in(session_id: str) -> str:
    """Goose's id, from peerpost's."""
    return session_id.rsplit("-", 2)[0]


def parts_of(transcript: str) -> tuple[str, str]:
    """The root, and peerpost's id for the session."""
    root, _, session_id = transcript.rpartition("#")
    return root, session_id


def database(root: str) -> str:
    return os.path.join(root, "sessions", "sessions.db")


def records(surroundings: Surroundings) -> str:
    return os.path.join(surroundings.state_folder, "goose")


def default_root(surroundings: Surroundings) -> str:
    return _folder(surroundings, "data", "XDG_DATA_HOME", ".local", "share")


def config(surroundings: Surroundings) -> str:
    return _folder(surroundings, "config", "XDG_CONFIG_HOME", ".config")


def plugin(surroundings: Surroundings) -> str:
    base = _absolute(surroundings, "GOOSE_PATH_ROOT") or surroundings.home
    return os.path.join(base, ".agents", "plugins", "peerpost")


def roots(surroundings: Surroundings) -> list[str]:
    """Every root that has a database, once."""
    usual = os.path.join(surroundings.home, ".local", "share", "goose")
    candidates = dict.fromkeys([default_root(surroundings), usual, *surroundings.extra_roots()])
    found = (root for root in candidates if os.path.lexists(database(root)))
    return list(dict.fromkeys(map(os.path.realpath, found)))


def variables_for(surroundings: Surroundings, root: str | None) -> dict[str, str]:
    """The variable that makes Goose use this root, where it is not the usual one."""
    usual = os.path.realpath(os.path.join(surroundings.home, ".local", "share", "goose"))
    above, name = os.path.split(root or usual)
    if root in (None, usual) or os.path.basename(os.path.dirname(above)) == "Block":
        return {}
    return {"XDG_DATA_HOME" if name == "goose" else "GOOSE_PATH_ROOT": above}


def may_have_sessions(surroundings: Surroundings, depth: Depth) -> bool:
    """Whether a survey could find anything. With Goose absent or idle, a send pays one listing."""
    if SESSION_VARIABLE in surroundings.environment or (depth > Depth.LIVE and roots(surroundings)):
        return True
    try:
        return bool(os.listdir(records(surroundings)))
    except FileNotFoundError:
        return False


def _folder(surroundings: Surroundings, kind: str, variable: str, *usual: str) -> str:
    if base := _absolute(surroundings, "GOOSE_PATH_ROOT"):
        return os.path.join(base, kind)
    if sys.platform == "win32" and (roaming := _absolute(surroundings, "APPDATA")):
        return os.path.join(roaming, "Block", "goose", kind)
    base = _absolute(surroundings, variable) or os.path.join(surroundings.home, *usual)
    return os.path.join(base, "goose")


def _absolute(surroundings: Surroundings, variable: str) -> str | None:
    """The variable's value if it is an absolute path, since Goose ignores any other."""
    value = surroundings.environment.get(variable, "")
    return value if os.path.isabs(value) else None
