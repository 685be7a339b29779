"""What launching takes in any client: a clean environment, its program, and ending processes."""

import re
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress

from peerpost.clients import PACKAGES, traits_of
from peerpost.clients.kit.config_roots import ConfigRoots
from peerpost.clients.launcher import KnownSession
from peerpost.clients.protocol import Command, Surroundings
from peerpost.core import limits
from peerpost.core.text import one_line
from peerpost.host import processes
from peerpost.host.polling import polls
from peerpost.host.programs import on_path

_OF_THE_TERMINAL = ("TMUX", "TMUX_PANE", "STY", "WINDOWID", "PWD", "OLDPWD", "COLUMNS", "LINES")
_GRACE_S = 5
_MEANS_MORE_TO_CMD = re.compile(r"[&|<>^%!\r\n]")


def cleaned(environment: Mapping[str, str]) -> dict[str, str]:
    """Drop the variables by which a new session would be taken for the one that starts it."""
    traits = [*map(traits_of, PACKAGES)]
    dropped = {*_OF_THE_TERMINAL, *(n for t in traits for n in (t.session_variable, *t.passed_on))}
    return {
        name: value
        for name, value in environment.items()
        if dropped.isdisjoint((name, f"{name}={value}"))
    }


def missing(surroundings: Surroundings, program: str, product: str) -> str | None:
    """Say so if a client's program is not on the PATH."""
    if on_path(program, surroundings.environment):
        return None
    return f"`{program}` is not on the PATH: install {product}, or add its folder to the PATH"


def in_root(
    surroundings: Surroundings,
    roots: ConfigRoots,
    root: str | None,
    folder: str | None,
    *arguments: str,
) -> Command:
    """A run of the program with that config root, whichever one this environment names."""
    command = roots.command(surroundings, root, folder, *arguments)
    if root in (None, roots.default(surroundings)):
        return command._replace(variables={})
    return command._replace(variables=command.variables or {roots.variable: ""})


def prepared(surroundings: Surroundings, command: Command) -> tuple[list[str], dict[str, str]]:
    """Give a command's arguments and whole environment. An empty value unsets a variable."""
    environment = cleaned(surroundings.environment) | dict(command.variables)
    for name in [name for name, value in command.variables.items() if not value]:
        del environment[name]
    program, *arguments = command.arguments
    program = on_path(program, environment) or program
    is_batch = program.lower().endswith((".cmd", ".bat"))  # Windows runs these through its shell
    if is_batch and (word := next(filter(_MEANS_MORE_TO_CMD.search, arguments), None)):
        raise OSError(f"{program} is a batch file, which would obey '{one_line(word, 60)}'")
    return [program, *arguments], environment


def run(surroundings: Surroundings, command: Command) -> str:
    """Run a command to its end and give what it printed. Raises OSError with its last words."""
    arguments, environment = prepared(surroundings, command)
    name = " ".join(command.arguments[:2])
    try:
        done = subprocess.run(
            arguments,
            env=environment,
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=limits.LAUNCH_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"`{name}` did not end") from None
    printed = done.stdout.decode(errors="replace")
    if done.returncode:
        raise OSError(f"`{name}` failed: {last_words(printed) or f'status {done.returncode}'}")
    return printed


def last_words(printed: str) -> str:
    lines = [line.strip() for line in printed.splitlines() if any(map(str.isalnum, line))]
    return one_line(" ".join(lines[-3:]), 400)


def descendants(process: str | None, spared: Collection[int]) -> list[str]:
    """List the keys of all below a process, but for the spared ones and what is below those."""
    pid = processes.local_pid(process)
    if not (process and pid and processes.liveness(process) == "running"):
        return []
    children: dict[int, list[processes.Process]] = {}
    for other in processes.pids() - {*spared}:
        with suppress(processes.Hidden):
            if found := processes.find(other):
                children.setdefault(found.parent, []).append(found)
    below = children.pop(pid, [])
    for each in below:
        below += children.pop(each.pid, [])
    return [each.key for each in below]


def end(keys: Collection[str]) -> None:
    """Ask these processes to end, and kill those that do not. Raises OSError if one stays."""
    import psutil

    def alive() -> list[str]:
        return [key for key in keys if processes.liveness(key) == "running"]

    for send in (psutil.Process.terminate, psutil.Process.kill):
        for key in alive():
            with suppress(psutil.Error):
                send(psutil.Process(processes.pid_of(key)))
        if any(not alive() for _ in polls(_GRACE_S)):
            return
    raise OSError(f"process {processes.pid_of(alive()[0])} does not end")


def end_process(session: KnownSession, spared: Collection[int]) -> None:
    """End a process that serves this session alone, and then what it has left running."""
    below = descendants(session.process, spared)
    end([*filter(None, [session.process])])
    end(below)
