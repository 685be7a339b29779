"""Commands that start, resume and stop sessions."""

from collections.abc import Iterable

import click

from peerpost.actions import CLIENTS, workers
from peerpost.actions.calls import Timeout
from peerpost.cli.invocation import SECONDS, WAIT_RAN_OUT, Invocation, command, complete_address
from peerpost.core import limits, wording
from peerpost.core.workers import Launch, Order

_wait_option = click.option(
    "--wait",
    type=SECONDS,
    default=limits.LAUNCH_WAIT_S,
    show_default=True,
    metavar="SECONDS",
    help="Wait this long until mail will wake it.",
)


def _status(launches: Iterable[Launch | None], wait: float) -> int:
    found = {*launches}
    if "failed" in found:
        return 1
    return WAIT_RAN_OUT if wait and found & {"starting", "needs-person"} else 0


@command()
@click.argument("name")
@click.option(
    "--client", type=click.Choice(CLIENTS), help="[default: your own, or the first set up]"
)
@click.option("--in", "folder", metavar="DIR", help="Its folder. [default: this one]")
@click.option("--worktree", is_flag=True, help="In a new git worktree, on the branch NAME.")
@click.option("--model", metavar="MODEL", help="The model, as its client names it.")
@click.option("--mode", metavar="MODE", help="The permission mode, as its client names it.")
@click.option("--task", metavar="TEXT", help="Its first task, which goes as an ask.")
@_wait_option
def start(
    call: Invocation,
    name: str,
    client: str | None,
    folder: str | None,
    worktree: bool,
    model: str | None,
    mode: str | None,
    task: str | None,
    wait: float,
) -> int:
    """Start a named session in the background, unless it runs."""
    order = Order(name, client, folder, worktree, model, mode, task)
    started = workers.start(call, order, Timeout(wait))
    call.emit(started, lambda: wording.started(name, started))
    return _status([started.launch], wait)


@command()
@click.argument(
    "addresses", metavar="[ADDRESS[,ADDRESS…]]", required=False, shell_complete=complete_address
)
@click.option("--interrupted", is_flag=True, help="All that a crash or a reboot cut off.")
@click.option("--print", "only_print", is_flag=True, help="Only print the clients' own commands.")
@_wait_option
def resume(
    call: Invocation, addresses: str | None, interrupted: bool, only_print: bool, wait: float
) -> int:
    """Bring stopped sessions back, in the background."""
    if interrupted == (addresses is not None):
        raise click.UsageError("Give either an ADDRESS or --interrupted.")
    if addresses is None:
        found = workers.resume_interrupted(call, Timeout(wait), only_print=only_print)
    else:
        found = workers.resume(call, addresses, Timeout(wait), only_print=only_print)
    call.emit({"sessions": found}, lambda: wording.resumed(found, as_commands=only_print))
    return _status((each.launch for each in found), wait)


@command()
@click.argument("addresses", metavar="ADDRESS[,ADDRESS…]", shell_complete=complete_address)
def stop(call: Invocation, addresses: str) -> None:
    """End sessions. Their conversations stay, and no mail resumes them."""
    sessions = workers.stop(call, addresses)
    call.emit({"sessions": sessions}, lambda: wording.stopped(sessions))


@click.command()
@click.argument("address", shell_complete=complete_address)
@click.pass_obj
def attach(call: Invocation, address: str) -> int:
    """Give this terminal to a session in the background."""
    return workers.attach(call, address)
