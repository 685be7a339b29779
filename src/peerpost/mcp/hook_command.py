"""`peerpost hook CLIENT`: a hook's payload on standard input, and its answer on the way out."""

import sys

from peerpost.actions import serving
from peerpost.core import limits


def run(folder: str | None, client: str) -> int:
    output = serving.answer_hook(folder, client, sys.stdin.buffer.read(limits.RPC_LINE_BYTES))
    sys.stdout.buffer.write(output.stdout.encode(errors="replace"))
    sys.stderr.buffer.write(output.stderr.encode(errors="replace"))
    return output.status
