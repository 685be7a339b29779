"""Finding an installed program, and asking it for its version."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping

_TIMEOUT_S = 20


def version_of(name: str, environment: Mapping[str, str]) -> str | None:
    if not (program := on_path(name, environment)):
        return None
    try:
        printed = subprocess.run(
            [program, "--version"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_S,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"\d+\.\d+\.\d+", printed)
    return found[0].decode() if found else None


def is_at_least(version: str, oldest: str) -> bool:
    return _numbers(version) >= _numbers(oldest)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.partition("-")[0].split(".")[:3] if part.isdecimal()]


def on_path(name: str, environment: Mapping[str, str]) -> str | None:
    """On Windows, `which` looks first in the current folder, which may be anyone's repository."""
    folders = filter(os.path.isabs, environment.get("PATH", "").split(os.pathsep))
    endings = (".exe", ".cmd", ".bat") if sys.platform == "win32" else ("",)
    paths = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next(filter(shutil.which, paths), None)
