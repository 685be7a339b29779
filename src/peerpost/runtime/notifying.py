"""Running the person's `notify_command`.

A small process of ours runs it, so that no send waits and yet a failure reaches the fault log.
"""

import os
import sys
from collections.abc import Sequence

from peerpost.runtime import faults

_DURING = "running notify_command"
_LONGEST_S = 60


def start(folder: str, command: Sequence[str], event: str) -> None:
    from peerpost.host import background

    runner = [sys.executable, "-E", "-P", "-m", __name__, folder, *command]
    try:
        background.start(runner, folder, os.devnull, given=f"{event}\n".encode())
    except (OSError, ValueError) as error:
        faults.record(folder, _DURING, error)


def _run(folder: str, program: str, *arguments: str) -> None:
    import subprocess

    try:
        command = [os.path.expanduser(program), *arguments]
        if status := subprocess.call(command, timeout=_LONGEST_S):
            raise OSError(f"{program} ended with status {status}")
    except subprocess.TimeoutExpired:
        faults.record(folder, _DURING, OSError(f"{program} was ended after {_LONGEST_S} s"))
    except OSError as error:
        faults.record(folder, _DURING, error)


if __name__ == "__main__":
    _run(*sys.argv[1:])
