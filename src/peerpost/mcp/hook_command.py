"""`peerpost hook CLIENT`: a hook's payload on standard input, and its answer on the way out."""

import json
import sys

from peerpost.core import limits


def run(folder: str | None, client: str) -> int:
    try:
        from peerpost.courier import hooks
        from peerpost.runtime.context import Office

        payload = json.loads(sys.stdin.buffer.read(limits.RPC_LINE_BYTES))
        office = Office(folder)
        office.store.lock_wait_s = limits.HOOK_LOCK_WAIT_S
        output = hooks.handle(office, client, payload, {})
        sys.stdout.buffer.write(output.stdout.encode(errors="replace"))
        sys.stderr.buffer.write(output.stderr.encode(errors="replace"))
    except Exception as error:  # a fault of ours never blocks a prompt; `doctor` names the cause
        print(f"peerpost: {error!a}", file=sys.stderr)
        return 0
    return output.status
