"""`peerpost send ADDRESS TEXT`, which scripts run in loops. click would add a third to its time."""

from peerpost.cli import output
from peerpost.mail import receipts, sending
from peerpost.runtime.context import Office
from peerpost.sessions import callers


def run(folder: str | None, as_name: str | None, address: str, text: str, *, as_json: bool) -> int:
    def send() -> int:
        office = Office(folder)
        output.problems(office.settings_faults)
        caller = callers.of_command(office, as_name)
        accepted = sending.accept(office, caller, sending.Draft(address, text))
        if as_json:
            output.json_line(receipts.after_send(office, caller, accepted.id))
        else:
            output.lines(receipts.line_after_send(office, accepted))
        return 0

    return output.exit_status_of(send, as_json=as_json)
