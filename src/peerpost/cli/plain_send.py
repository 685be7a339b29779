"""`peerpost send ADDRESS TEXT`, which scripts run in loops. click would add a third to its time."""

from peerpost.actions import writing
from peerpost.actions.calls import Call, Timeout, open_runtime
from peerpost.cli import output, screen
from peerpost.core.records import Draft


def run(folder: str | None, as_name: str | None, address: str, text: str, *, as_json: bool) -> int:
    def send() -> int:
        call = Call(open_runtime(folder), as_name)
        output.problems(call.runtime.settings_faults)
        receipt = writing.send(call, Draft(address, text), Timeout(0))
        output.json_line(receipt) if as_json else output.lines(screen.receipts([receipt]))
        output.news(call.take_news())
        return 0

    return output.exit_status_of(send, as_json=as_json)
