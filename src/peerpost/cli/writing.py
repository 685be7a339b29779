"""Commands that send."""

import os
import stat
import sys
from collections.abc import Callable
from typing import Any, BinaryIO

import click

from peerpost.actions import writing
from peerpost.actions.calls import Timeout
from peerpost.cli import mail_text, output, screen
from peerpost.cli.invocation import SECONDS, WAIT_RAN_OUT, Invocation, command, complete_address
from peerpost.core import bodies, limits
from peerpost.core.errors import UsageError
from peerpost.core.records import Draft
from peerpost.core.text import one_line, parse_duration
from peerpost.host import files

_MOST_SAVED_BYTES = 2 * limits.BODY_BYTES + 2  # in UTF-16, with its mark
_BY_DEFAULT = click.core.ParameterSource.DEFAULT


def _message_options(function: Callable[..., Any]) -> Callable[..., Any]:
    options = (
        click.argument("text", required=False),
        click.option("--file", type=click.Path(readable=False), help="Read the text from a file."),
        click.option("--quiet", is_flag=True, help="Wake nobody: join the next turn."),
        click.option("--wake", is_flag=True, help="Wake the members of a group too."),
        click.option("--key", help="A repeat with the same key sends nothing new."),
        click.option("--expires", metavar="TIME", help="Give up after 90s, 2h... [default: 30d]"),
        click.option(
            "--if-stopped",
            type=click.Choice(["queue", "refuse"]),
            help="What to do about a stopped session.",
        ),
    )
    for option in reversed(options):
        function = option(function)
    return function


_wait_option = click.option("--wait", type=SECONDS, help="Wait until it is seen or has ended.")


@command()
@click.argument("address", metavar="ADDRESS[,ADDRESS...]", shell_complete=complete_address)
@_message_options
@_wait_option
def send(call: Invocation, address: str, wait: float | None, **options: Any) -> int:
    """Send a message. With no TEXT, or -, read standard input."""
    return _send(call, _draft(address, **options), wait)


@command()
@click.argument("message_id", metavar="ID")
@_message_options
@click.option("--progress", is_flag=True, help="Keep the task open, and wake nobody.")
@click.option("--failed", is_flag=True, help="End the task as failed.")
@click.option("--ask", "asks", is_flag=True, help="Ask something back. The task stays open.")
@_wait_option
def reply(
    call: Invocation,
    message_id: str,
    progress: bool,
    failed: bool,
    asks: bool,
    wait: float | None,
    **options: Any,
) -> int:
    """Answer a message.

    It goes to the session that wrote it, whatever that is called now."""
    if progress and (failed or options["wake"]):
        raise click.UsageError("--progress goes with neither --failed nor --wake.")
    draft = _draft(None, **options)._replace(reply_to=message_id, asks=asks)
    return _send(
        call, draft._replace(outcome="progress" if progress else "failed" if failed else None), wait
    )


@command()
@click.argument("address", metavar="ADDRESS[,ADDRESS...]", shell_complete=complete_address)
@_message_options
@click.option(
    "--wait",
    type=SECONDS,
    default=limits.ASK_WAIT_S,
    show_default=True,
    help="How long to wait for the answers.",
)
def ask(call: Invocation, address: str, wait: float, **options: Any) -> int:
    """Send a question, and print the answers."""
    draft = _draft(address, **options)
    output.problems(call.runtime.settings_faults)
    if (
        call.caller.agent
        and click.get_current_context().get_parameter_source("wait") is _BY_DEFAULT
    ):
        wait = limits.ASK_WAIT_IN_SESSION_S
    for_model = not (call.caller.is_mailbox or call.json)
    with writing.ask(call, draft, Timeout(wait), for_model=for_model) as found:
        receipt = found.receipt
        answers = () if for_model else (*receipt.replies, *receipt.not_replies)
        opening = [*screen.receipts([receipt]), *screen.prose(found.advice or "")]
        call.emit(receipt, lambda: screen.spaced([opening, *map(mail_text.letter, answers)]))
        output.verbatim(found.text)
    return 0 if found.is_settled else WAIT_RAN_OUT


def _send(call: Invocation, draft: Draft, wait: float | None) -> int:
    output.problems(call.runtime.settings_faults)
    receipt = writing.send(call, draft, Timeout(wait or 0))
    call.emit(receipt, lambda: screen.receipts([receipt]))
    return WAIT_RAN_OUT if wait is not None and receipt.is_on_its_way else 0


def _draft(
    address: str | None,
    text: str | None,
    file: str | None,
    quiet: bool,
    wake: bool,
    key: str | None,
    expires: str | None,
    if_stopped: str | None,
) -> Draft:
    if quiet and wake:
        raise click.UsageError("Give --quiet or --wake, not both.")
    return Draft(
        to=address,
        expires_s=limits.QUEUE_S if expires is None else parse_duration(expires),
        text=_body(text, file),
        wake=wake if quiet or wake else None,
        key=key,
        if_stopped=if_stopped,
    )


def _body(text: str | None, path: str | None) -> str:
    if text is not None and path is not None:
        raise click.UsageError("Give TEXT or --file, not both.")
    if text not in (None, "-"):
        return text or ""
    if path in (None, "-"):
        if sys.stdin is None:
            return ""
        if sys.stdin.isatty():
            output.warning("type the message, and end it with Ctrl-D (Ctrl-Z on Windows)")
        return _read(sys.stdin.buffer, "Standard input")
    try:
        with open(path or "", "rb") as file:
            return _read(file, one_line(path or ""))
    except OSError as error:
        cause = f"{one_line(path or '')} cannot be read ({files.cause(error)})"
        raise UsageError("bad-file", f"{cause}. Check the path after --file.") from None


def _read(source: BinaryIO, origin: str) -> str:
    if len(data := source.read(_MOST_SAVED_BYTES + 1)) > _MOST_SAVED_BYTES:
        facts = os.fstat(source.fileno())
        is_sized = stat.S_ISREG(facts.st_mode)
        raise bodies.too_large(
            f"{facts.st_size:,}" if is_sized else f"more than {limits.BODY_BYTES:,}"
        )
    return bodies.decode(data, origin)
