"""Commands that set peerpost up and check on it."""

import json
import sys
from itertools import starmap

import click
from click.shell_completion import get_completion_class

from peerpost.actions import CLIENTS, setup
from peerpost.cli import output, screen
from peerpost.cli.invocation import Invocation, command
from peerpost.cli.screen import Line
from peerpost.core.text import some
from peerpost.mcp.server import serve

_clients_argument = click.argument("clients", nargs=-1, type=click.Choice(CLIENTS))
_WHAT_TO_TRY = (
    'Next, start two sessions and see them in `peerpost who`. Tell one of them: "ask the other '
    'session what it is working on", and watch in `peerpost top`. If no answer comes, run '
    "`peerpost doctor`."
)
_WITHOUT_A_CLIENT = (
    "Next, install a client and run `peerpost install` again. Or try mail without one: "
    "`peerpost send terminal hello`, then `peerpost inbox`."
)
_LEFT = "left: {} ({})"
_dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what would change.")


@command()
@_clients_argument
@_dry_run_option
@click.option("--self-check", is_flag=True, help="Then pass a message through the store.")
@click.option("--trust-hooks", is_flag=True, help="Where a client asks to review hooks, consent.")
def install(
    call: Invocation, clients: tuple[str, ...], dry_run: bool, self_check: bool, trust_hooks: bool
) -> int:
    """Set up the named clients, or all that are found."""
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (call.json or dry_run)

    def confirm(question: str) -> bool:
        return trust_hooks or (can_ask and _confirm(question))

    ask = _confirm if can_ask else None
    done = setup.install(call, clients, confirm, dry_run=dry_run, self_check=self_check, ask=ask)
    none = f"No client was found. Name one to set it up anyway: {', '.join(CLIENTS)}."
    lines = _lines(done, unchanged="already set up") or screen.prose(none)
    if done.need_restart:
        lines += screen.prose(
            f"Running without peerpost so far: {some(done.need_restart, 10)}. If `peerpost doctor` "
            "still lists them in a minute, restart and resume them."
        )
    if done.self_check:
        lines += screen.prose(f"Self-check passed: {done.self_check} went through the store.")
    status = _report(call, done, lines)
    is_blocked = done.clients and all(each.obstacles for each in done.clients)
    if not (dry_run or is_blocked or call.json):
        output.lines([[], *screen.prose(_WHAT_TO_TRY if done.clients else _WITHOUT_A_CLIENT)])
    return status


def _confirm(question: str) -> bool:
    *explanation, last = screen.paragraph(question)
    output.lines(explanation)
    return click.confirm(screen.render([last], sys.stdout))


@command()
@_clients_argument
@_dry_run_option
def uninstall(call: Invocation, clients: tuple[str, ...], dry_run: bool) -> int:
    """Take peerpost out of the clients' settings. It lists what stays, such as the mail."""
    done = setup.uninstall(call, clients, dry_run=dry_run)
    lines = _lines(done, unchanged="nothing to remove") or screen.prose("No client was found.")
    if not dry_run and any(each.changes for each in done.clients):
        lines += screen.prose("Sessions that are running may keep peerpost until they end.")
    return _report(call, done, [*lines, *screen.prose("\n".join(starmap(_LEFT.format, done.left)))])


def _lines(done: setup.Installed | setup.Uninstalled, *, unchanged: str) -> list[Line]:
    lines: list[Line] = []
    for each in done.clients:
        heading = ("would change" if done.dry_run else "changed") if each.changes else unchanged
        if each.obstacles:
            heading = f"{heading}, but not finished" if each.changes else "not finished"
        style = "red" if each.obstacles else "green"
        lines.append([(each.client, "bold"), (": ", ""), (heading, style)])
        for change in each.changes:
            lines += screen.paragraph(change, ("  - ", ""), style="dim")
        for advice in [*each.advice, *starmap(_LEFT.format, each.left)]:
            lines += screen.paragraph(advice, ("  ", ""))
    return lines


def _report(call: Invocation, done: setup.Installed | setup.Uninstalled, lines: list[Line]) -> int:
    result = done._asdict()
    obstacles = [(each.client, note) for each in done.clients for note in each.obstacles]
    if obstacles:
        _, first = obstacles[0]
        result["error"] = {"code": first.code, "message": first.text, "candidates": []}
    call.emit(result, lambda: lines)
    for client, obstacle in [] if call.json else obstacles:
        output.warning(f"{client}: {obstacle.text}")
    return 1 if obstacles else 0


@command()
@click.option("--report", is_flag=True, help="Print one block for a bug report, with no names.")
def doctor(call: Invocation, report: bool) -> int:
    """Check the install, the store, the sessions and the mail."""
    checks, block = setup.examine(call, with_report=report)
    is_well, lines = all(check.ok for check in checks), []
    for check in sorted(checks, key=lambda each: not each.ok):  # faults last, to stay in view
        verdict = ("ok    ", "green") if check.ok else ("FAIL  ", "bold red")
        lead = verdict, (f"{check.subject}: ", "" if check.ok else "bold")
        lines += screen.paragraph(check.message, *lead, hang=6, style="dim" if check.ok else "")
        if check.remedy:
            lines += screen.paragraph(check.remedy, (" " * 6, ""))
    findings = {"report": block} if report else {"checks": checks}
    call.emit({"ok": is_well, **findings}, lambda: block or lines)
    return 0 if is_well else 1


@command()
@click.argument("key", required=False)
@click.argument("value", required=False)
@click.option("--unset", is_flag=True, help="Go back to the default.")
def config(call: Invocation, key: str | None, value: str | None, unset: bool) -> None:
    """Show the settings, or change one. The file keeps its comments."""
    if unset and (key is None or value is not None):
        raise click.UsageError("Write `peerpost config KEY --unset`.")
    path, values, problems = found = setup.configure(call, key, value, unset=unset)
    lines = [f"{name} = {json.dumps(each, ensure_ascii=False)}" for name, each in values.items()]
    call.emit(found, lambda: "\n".join(lines if key else [f"# {path}", *lines]))
    output.problems([] if call.json else problems)


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(call: Invocation, shell: str) -> None:
    """Print the script that completes commands and addresses.

    \b
    For bash: eval "$(peerpost completion bash)"
    """
    kind, root = get_completion_class(shell), click.get_current_context().find_root().command
    assert kind
    script = kind(root, {}, "peerpost", "_PEERPOST_COMPLETE").source()
    call.emit({"script": script}, lambda: script)


@click.command()
@click.option("--client", type=click.Choice(CLIENTS), help="Be this client's courier.")
@click.option("--as", "as_name", hidden=True)
@click.pass_obj
def mcp(call: Invocation, client: str | None, as_name: str | None) -> int:
    """Serve the tools on standard input and output. With --as, to any MCP host."""
    return serve(call.runtime.folder, call.as_name if as_name is None else as_name, client)
