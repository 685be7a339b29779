"""What all commands share: the caller, and the options `--json` and `--as`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

import click

from peerpost.actions import sessions
from peerpost.actions.calls import Call, open_runtime
from peerpost.cli import output, screen
from peerpost.core.errors import PeerpostError

WAIT_RAN_OUT = 4

as_option = click.option("--as", "as_name", metavar="NAME", help="Act as the mailbox NAME.")


class Invocation(Call):
    json = False

    def emit(self, value: Any, text: Callable[[], str | Sequence[screen.Line]]) -> None:
        output.json_line(value) if self.json else output.lines(text())

    def say(self, value: Any, sentences: str) -> None:
        """Like `emit`, for prose, which a terminal gets broken between words."""
        self.emit(value, lambda: screen.prose(sentences))


def command(
    name: str | None = None, group: click.Group | None = None
) -> Callable[[Any], click.Command]:
    """A command whose function takes the Invocation first, and may return an exit status."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @wraps(function)
        def run(json: bool, as_name: str | None, **given: Any) -> int | None:
            invocation = click.get_current_context().find_object(Invocation)
            assert invocation
            invocation.json = json
            invocation.as_name = invocation.as_name if as_name is None else as_name
            status = function(invocation, **given)
            output.news(invocation.take_news())
            return status

        made: click.Command = (group.command if group else click.command)(name)(run)
        made.params += [
            click.Option(["--json"], is_flag=True, help="Print one JSON object."),
            click.Option(["--as", "as_name"], hidden=True),
        ]
        return made

    return decorate


class _Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = math.nan
        with suppress(click.BadParameter):
            seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail("give a number of seconds with no unit, such as 90.", param, ctx)
        return seconds

    def _describe_range(self) -> str:
        return ""


SECONDS = _Seconds(min=0)


def complete_address(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    with suppress(PeerpostError):
        known = sessions.addresses(Call(open_runtime(context.find_root().params.get("home"))))
        return [address for address in known if address.startswith(begun)]
    return []
