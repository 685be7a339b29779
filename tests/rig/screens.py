"""What a command prints to a terminal of 80 by 24, through a pseudo-terminal."""

import os
import pty
import re
import termios
from contextlib import suppress

from tests.rig.home import PEERPOST


def raw(home, *arguments, env=None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    child = home.spawn(PEERPOST, *arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    printed = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while data := terminal.read(65536):
            printed += data
    child.wait()
    return printed.decode().replace("\r\n", "\n")


def lines(home, *arguments, **options):
    """Without the colours."""
    return re.sub(r"\x1b\[[\d;]*m", "", raw(home, *arguments, **options)).splitlines()
