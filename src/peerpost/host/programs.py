"""Asking an installed program for its version."""

import re
import shutil
import subprocess
from collections.abc import Mapping

_TIMEOUT_S = 20


def version_of(name: str, environment: Mapping[str, str]) -> str | None:
    if not (program := shutil.which(name, path=environment.get("PATH", ""))):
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
