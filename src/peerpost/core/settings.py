"""The keys of config.toml. A fault is named with its line, and the key keeps its default."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from peerpost.core.bodies import encoding_of
from peerpost.core.text import one_line

_SALVAGED_STATEMENTS = 100  # each is parsed with all those before it


class Settings(NamedTuple):
    if_stopped: str = "queue"
    bypass_mail: str = "hold"
    history_days: int = 90
    wakes_per_minute: int = 60
    isolated_repos: Sequence[str] = ()
    search: bool = True
    search_exclude: Sequence[str] = ()
    roots: Mapping[str, list[str]] = {}


class Key(NamedTuple):
    accepts: Callable[[Any], bool]
    expected: str


def _one_of(*words: str) -> Key:
    return Key(lambda value: value in words, " or ".join(f'"{word}"' for word in words))


def _is_paths(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(v, str) and "\0" not in v for v in value)


_POSITIVE = Key(lambda value: type(value) is int and 0 < value < 10**6, "a whole number from 1 up")

KEYS = {
    "if_stopped": _one_of("queue", "refuse"),
    "bypass_mail": _one_of("hold", "accept"),
    "history_days": _POSITIVE,
    "wakes_per_minute": _POSITIVE,
    "isolated_repos": Key(_is_paths, 'a list of repository folders, or ["*"] for every one'),
    "search": Key(lambda value: isinstance(value, bool), "true or false"),
    "search_exclude": Key(_is_paths, "a list of folders"),
    "roots": Key(
        lambda value: isinstance(value, dict) and all(map(_is_paths, value.values())),
        "a table with a list of folders for each client",
    ),
}


def parse_saved(saved: bytes) -> tuple[Settings, list[str]]:
    """One accent in an old encoding must not switch off the other settings."""
    try:
        return parse(saved.decode(encoding_of(saved)))
    except UnicodeDecodeError:
        text = saved.decode(encoding_of(saved), "replace")
    line = text.partition("\ufffd")[0].count("\n") + 1
    parsed, faults = parse(text)
    return parsed, [f"line {line}: not UTF-8. Save it as UTF-8; the other lines apply", *faults]


def parse(text: str) -> tuple[Settings, list[str]]:
    import tomllib

    lines = text.splitlines()
    faults = []
    try:
        table = tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        faults.append(f"{_located(str(error), len(lines))}. Correct it; the other lines apply")
        table = _salvage(lines)
    good = {}
    for key, value in table.items():
        if fault := check(key, value):
            faults.append(f"line {_line_of(key, lines)}: {fault}")
        else:
            good[key] = value
    return Settings(**good), faults


def check(key: str, value: Any) -> str | None:
    if key not in KEYS:
        return f"unknown key '{one_line(key, 40)}'. The keys are {', '.join(KEYS)}"
    if not KEYS[key].accepts(value):
        return f"{key} must be {KEYS[key].expected}, not {one_line(repr(value), 40)}"
    return None


def _located(error: str, last_line: int) -> str:
    cause, _, place = error.rpartition(" (at ")
    found = re.match(r"line (\d+)", place)
    return f"line {found[1] if found else last_line}: not valid TOML ({cause or error})"


def _salvage(lines: list[str]) -> dict[str, Any]:
    """Read statement by statement, so that one typo does not switch off the other settings."""
    import tomllib

    starts = [n for n, line in enumerate(lines) if re.match(r"\s*(\[|[\w\"'.-]+\s*=)", line)]
    kept, table = "", {}
    for start, stop in zip(starts[:_SALVAGED_STATEMENTS], [*starts[1:], len(lines)], strict=False):
        for statement in (lines[start:stop], lines[start : start + 1]):
            attempt = "\n".join([kept, *statement])
            try:
                kept, table = attempt, tomllib.loads(attempt)
                break
            except (ValueError, RecursionError):
                continue
    return table


def _line_of(key: str, lines: list[str]) -> int:
    start = re.compile(rf"""[\s\[]*["']?{re.escape(key)}["']?\s*[=.\]]""")
    return next((number for number, line in enumerate(lines, 1) if start.match(line)), 1)
