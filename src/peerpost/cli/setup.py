"""Commands that set peerpost up and check on it."""

import json
import sys

import click

from peerpost.cli import output
from peerpost.cli.invocation import Invocation, command
from peerpost.clients import PACKAGES
from peerpost.clients.kit.installer import Leftover
from peerpost.clients.protocol import Check
from peerpost.core.text import some
from peerpost.setup import installing
from peerpost.setup.installing import Outcome

_clients_argument = click.argument("clients", nargs=-1, type=click.Choice(list(PACKAGES)))
_WHAT_TO_TRY = (
    'Next, start two sessions and see them in `peerpost who`. Tell one of them: "ask the other '
    'session what it is working on". If no answer comes, run `peerpost doctor`.'
)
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
    runtime = call.runtime
    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not (call.json or dry_run)
    outcomes = installing.install(
        runtime,
        clients,
        dry_run=dry_run,
        confirm=lambda question: trust_hooks or (can_ask and click.confirm(question)),
    )
    lines = _lines(outcomes, dry_run=dry_run, unchanged="already set up")
    lines = lines or [f"No client was found. Name one to set it up anyway: {', '.join(PACKAGES)}."]
    if can_ask and outcomes:
        installing.ask_about_bypass(runtime, click.confirm)
    behind = [] if dry_run else installing.without_courier(runtime)
    if behind:
        lines.append(
            f"Running without peerpost so far: {some(behind, 10)}. If `peerpost doctor` still "
            "lists them in a minute, restart and resume them."
        )
    checked = installing.self_check(runtime) if self_check and not dry_run else None
    if checked:
        lines.append(f"Self-check passed: {checked} went through the store.")
    if not dry_run and any(not each.obstacles for each in outcomes):
        lines.append(_WHAT_TO_TRY)
    result = {
        "clients": outcomes,
        "dry_run": dry_run,
        "need_restart": behind,
        "self_check": checked,
    }
    return _report(call, result, outcomes, lines)


@command()
@_clients_argument
@_dry_run_option
def uninstall(call: Invocation, clients: tuple[str, ...], dry_run: bool) -> int:
    """Take peerpost out of the clients' settings, and list what stays, such as the mail."""
    outcomes = installing.uninstall(call.runtime, clients, dry_run=dry_run)
    lines = _lines(outcomes, dry_run=dry_run, unchanged="nothing to remove")
    lines = lines or ["No client was found."]
    left = installing.never_removed(call.runtime)
    if not dry_run and any(each.changes for each in outcomes):
        lines.append("Sessions that are running may keep peerpost until they end.")
    result = {"clients": outcomes, "dry_run": dry_run, "left": left}
    return _report(call, result, outcomes, [*lines, *map(_leftover, left)])


def _leftover(left: Leftover) -> str:
    return f"left: {left.path} ({left.why})"


def _lines(outcomes: list[Outcome], *, dry_run: bool, unchanged: str) -> list[str]:
    lines = []
    for each in outcomes:
        heading = ("would change" if dry_run else "changed") if each.changes else unchanged
        if each.obstacles:
            heading = f"{heading}, but not finished" if each.changes else "not finished"
        lines.append(f"{each.client}: {heading}")
        lines += [f"  - {change}" for change in each.changes]
        lines += [f"  {line}" for line in [*each.advice, *map(_leftover, each.left)]]
    return lines


def _report(
    call: Invocation, result: dict[str, object], outcomes: list[Outcome], lines: list[str]
) -> int:
    obstacles = [(each.client, note) for each in outcomes for note in each.obstacles]
    if obstacles:
        _, first = obstacles[0]
        result["error"] = {"code": first.code, "message": first.text, "candidates": []}
    call.emit(result, lambda: "\n".join(lines))
    for client, obstacle in [] if call.json else obstacles:
        output.warning(f"{client}: {obstacle.text}")
    return 1 if obstacles else 0


@command()
@click.option("--report", is_flag=True, help="Print one block for a bug report, with no names.")
def doctor(call: Invocation, report: bool) -> int:
    """Check the install, the store, the sessions and the mail."""
    from peerpost.setup import doctor
    from peerpost.setup.report import compose

    checks = doctor.examine(call.runtime)
    is_well = all(check.ok for check in checks)
    if report:
        block = compose(call.runtime, checks)
        call.emit({"ok": is_well, "report": block}, lambda: block)
    else:
        call.emit({"ok": is_well, "checks": checks}, lambda: "\n".join(map(_finding, checks)))
    return 0 if is_well else 1


def _finding(check: Check) -> str:
    line = f"{'ok  ' if check.ok else 'FAIL'}  {check.subject}: {check.message}"
    return f"{line}\n      {check.remedy}" if check.remedy else line


@command()
@click.argument("key", required=False)
@click.argument("value", required=False)
@click.option("--unset", is_flag=True, help="Go back to the default.")
def config(call: Invocation, key: str | None, value: str | None, unset: bool) -> None:
    """Show the settings, or change one. The file keeps its comments."""
    from peerpost.setup import configuring

    runtime = call.runtime
    if unset and (key is None or value is not None):
        raise click.UsageError("Write `peerpost config KEY --unset`.")
    if key and (unset or value is not None):
        configuring.change(
            runtime, key, None if value is None else configuring.parse_value(key, value)
        )
    current = configuring.current(runtime, None if unset else key)
    result = {
        "path": runtime.settings_path,
        "settings": current,
        "problems": runtime.settings_faults,
    }
    lines = [f"{name} = {json.dumps(each, ensure_ascii=False)}" for name, each in current.items()]
    call.emit(result, lambda: "\n".join(lines if key else [f"# {runtime.settings_path}", *lines]))
    output.problems([] if call.json else runtime.settings_faults)


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(call: Invocation, shell: str) -> None:
    """Print the completion script. For bash: eval "$(peerpost completion bash)"."""
    from click.shell_completion import get_completion_class

    kind, root = get_completion_class(shell), click.get_current_context().find_root().command
    assert kind
    script = kind(root, {}, "peerpost", "_PEERPOST_COMPLETE").source()
    call.emit({"script": script}, lambda: script)


@click.command()
@click.option("--client", type=click.Choice(list(PACKAGES)), help="Be this client's courier.")
@click.option("--as", "as_name", hidden=True)
@click.pass_obj
def mcp(call: Invocation, client: str | None, as_name: str | None) -> int:
    """Serve the tools on standard input and output. With --as, to any MCP host."""
    from peerpost.mcp.server import serve

    return serve(call.runtime.folder, call.as_name if as_name is None else as_name, client)
