"""Claude Code's settings files, and the places where an organization manages them."""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.host import files
from peerpost.host.changes import Basis

if sys.platform == "win32":
    import winreg

_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
FOLDER = _FOLDERS.get(sys.platform, "/etc/claude-code")
REGISTRY_KEY = r"SOFTWARE\Policies\ClaudeCode"
PROFILES_FOLDER = "/Library/Managed Preferences"
_PROFILE = "com.anthropic.claudecode.plist"


class Layer(NamedTuple):
    place: str
    settings: Row
    is_readable: bool = True
    in_repository: bool = False


def layers(root: str, basis: Basis) -> list[list[Layer]]:
    """The managed settings, strongest first. Layers in one inner list add up."""
    basis.add(drop_ins := os.path.join(FOLDER, "managed-settings.d"))
    try:
        paths = sorted(e.path for e in files.entries(drop_ins) if e.name.endswith(".json"))
    except OSError:
        paths = [drop_ins]
    paths = [*reversed(paths), os.path.join(FOLDER, "managed-settings.json")]
    machine, user = registry()
    return [
        [read(os.path.join(root, "remote-settings.json"), basis)],
        [*machine, *_profiles(basis)],
        [read(path, basis) for path in paths],
        user,
    ]


def read(path: str, basis: Basis | None = None) -> Layer:
    """Read a settings file. One that is missing or empty sets nothing."""
    if basis:
        basis.add(path)
    try:
        text = files.read_text(path)
        return Layer(path, files.parse_object(text) if text.strip() else {})
    except (FileNotFoundError, NotADirectoryError):
        return Layer(path, {})
    except (OSError, ValueError):
        return Layer(path, {}, is_readable=False)


def registry() -> list[list[Layer]]:
    """Read the machine's and the user's Windows registry keys, which have no file to watch."""
    return [[*_registry_key(hive)] for hive in ("HKEY_LOCAL_MACHINE", "HKEY_CURRENT_USER")]


def _registry_key(hive: str) -> Iterator[Layer]:
    if sys.platform == "win32":
        place = f"{hive}\\{REGISTRY_KEY}"
        try:
            with winreg.OpenKey(getattr(winreg, hive), REGISTRY_KEY) as key:
                yield Layer(place, rows.parse(str(winreg.QueryValueEx(key, "Settings")[0])))
        except OSError as error:
            yield Layer(place, {}, is_readable=isinstance(error, FileNotFoundError))
    yield from ()


def _profiles(basis: Basis) -> Iterator[Layer]:
    for user in dict.fromkeys([os.environ.get("USER", ""), ""]):
        basis.add(path := os.path.join(PROFILES_FOLDER, user, _PROFILE))
        if os.path.exists(path):
            import plistlib
            from xml.parsers.expat import ExpatError

            try:
                yield Layer(path, dict(plistlib.loads(files.read_bytes(path))))
            except (OSError, ValueError, TypeError, ExpatError):
                yield Layer(path, {}, is_readable=False)
