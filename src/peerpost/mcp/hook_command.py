"""`peerpost hook CLIENT`: a hook's payload on standard input, and its answer on the way out."""

import json
import sys

from peerpost.core import limits
from peerpost.courier import hooks
from peerpost.runtime import faults
from peerpost.runtime.context import Runtime


def run(folder: str | None, client: str) -> int:
    runtime = Runtime(folder, lock_wait_s=limits.HOOK_LOCK_WAIT_S)
    try:
        payload = json.loads(sys.stdin.buffer.read(limits.RPC_LINE_BYTES))
        output = hooks.handle(runtime, client, payload, {})
        sys.stdout.buffer.write(output.stdout.encode(errors="replace"))
        sys.stderr.buffer.write(output.stderr.encode(errors="replace"))
    except Exception as error:  # a fault of ours never blocks a prompt
        cause = faults.record(runtime.folder, f"answering a hook of {client}", error)
        print(f"peerpost: {cause}", file=sys.stderr)
        return 0
    return output.status
