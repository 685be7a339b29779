"""Commands for a person to paste: into a POSIX shell, or on Windows into PowerShell."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence


def line(arguments: Sequence[str], folder: str | None, variables: Mapping[str, str]) -> str:
    """Run the program in that folder with those variables, and not at all if the folder is gone."""
    if sys.platform == "win32":
        steps = [f"cd -LiteralPath {_quoted(folder)} -ErrorAction Stop"] if folder else []
        steps += [f"$env:{name} = {_literal(value)}" for name, value in variables.items()]
        return "; ".join([*steps, " ".join(map(_quoted, arguments))])
    assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    command = " ".join([*assignments, shlex.join(arguments)])
    return f"cd {shlex.quote(folder)} && {command}" if folder else command


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w.:\\-]+", word) else _literal(word)


def _literal(word: str) -> str:
    """PowerShell takes the curly single quotes for straight ones."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
