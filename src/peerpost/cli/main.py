"""The list of commands."""

from importlib import import_module

import click

from peerpost.actions.calls import open_runtime
from peerpost.cli import output
from peerpost.cli.invocation import Invocation, as_option
from peerpost.core.errors import UsageError
from peerpost.core.version import VERSION

# Each module is loaded only when one of its commands runs.
MODULES = {
    "sessions": ("who", "whoami", "show", "name", "profile", "forget"),
    "writing": ("send", "reply", "ask"),
    "reading": ("inbox", "ack", "status", "tasks", "cancel", "log"),
    "search": ("search",),
    "teams": ("group", "watch"),
    "workers": ("start", "resume", "stop", "attach"),
    "top": ("top",),
    "consent": ("policy", "approve", "deny", "wakeable"),
    "spaces": ("space", "link"),
    "hub": ("hub",),
    "upkeep": ("backup", "restore", "repair"),
    "setup": ("install", "uninstall", "doctor", "config", "completion", "mcp"),
}
# How --help groups them.
JOBS = {
    "Everyday": ("who", "top", "send", "ask", "inbox", "reply", "tasks"),
    "Workers": ("start", "resume", "stop", "attach"),
    "Sessions": ("show", "search", "whoami", "name", "group", "watch", "forget"),
    "Following mail": ("status", "log", "cancel", "ack"),
    "What gets through": ("approve", "deny", "policy", "wakeable"),
    "Other machines": ("space", "profile", "link", "hub"),
    "Setting up": ("install", "uninstall", "doctor", "config", "completion", "mcp"),
    "The store": ("backup", "restore", "repair"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in MODULES.values() for name in names]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands by job, and only then the options."""
        width = max(map(len, self.list_commands(ctx)))
        for job, names in JOBS.items():
            found = {n.ljust(width): each for n in names if (each := self.get_command(ctx, n))}
            with formatter.section(job):
                formatter.write_dl([(n, each.get_short_help_str(200)) for n, each in found.items()])
        click.Command.format_options(self, ctx, formatter)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = next((module for module, names in MODULES.items() if cmd_name in names), None)
        return getattr(import_module(f"{__package__}.{module}"), cmd_name) if module else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known and not ctx.resilient_parsing:
            from difflib import get_close_matches

            hint = "".join(
                f" Did you mean {name}?" for name in get_close_matches(args[0], known, 1)
            )
            ctx.fail(f"There is no command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@as_option
@click.option("--home", metavar="FOLDER", help="The state folder. [default: ~/.peerpost]")
@click.version_option(VERSION, message="peerpost %(version)s")
@click.pass_context
def peerpost(context: click.Context, as_name: str | None, home: str | None) -> None:
    """Find and message your coding-agent sessions.

    \b
    Begin with `peerpost install`. `peerpost COMMAND --help` tells more.
    """
    context.obj = Invocation(open_runtime(home), as_name)


def run_command(arguments: list[str]) -> int:
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments

    def run() -> int:
        try:
            status = peerpost.main(arguments, "peerpost", standalone_mode=False)
        except click.Abort:
            raise KeyboardInterrupt from None
        except click.ClickException as raised:
            error = _explained(raised)
            if "--json" in options:
                raise UsageError("usage", error.format_message()) from None
            error.show()
            return UsageError.exit_status
        return status if isinstance(status, int) else 0

    return output.exit_status_of(run, as_json="--json" in options)


def _explained(error: click.ClickException) -> click.ClickException:
    """Where an option is out of place, or is no option at all, near spellings do not help."""
    if not (isinstance(error, click.NoSuchOption) and (context := error.ctx)):
        return error
    if error.option_name == "--home":
        return click.UsageError("Put --home before the command.", context)
    if error.option_name == "--json" and context.parent is None:
        return click.UsageError("Put --json after the command.", context)
    if any(each.name == "text" for each in context.command.params) and not error.possibilities:
        remedy = "If TEXT begins with a dash, put the options first, then --, then TEXT."
        return click.UsageError(f"{error.message} {remedy}", context)
    return error
