"""`peerpost send ADDRESS TEXT`, which scripts run in loops. click would add a third to its time."""

from peerpost.cli import output
from peerpost.core import wording
from peerpost.mail import posting, sending
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.sessions import callers


def run(folder: str | None, as_name: str | None, address: str, text: str, *, as_json: bool) -> int:
    def send() -> int:
        runtime = Runtime(folder)
        output.problems(runtime.settings_faults)
        caller = callers.of_command(runtime, as_name)
        receipt = posting.send(runtime, caller, sending.Draft(address, text), Timeout(0))
        output.json_line(receipt) if as_json else output.lines(wording.receipt(receipt))
        return 0

    return output.exit_status_of(send, as_json=as_json)
