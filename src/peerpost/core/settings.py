"""The keys of config.toml. A fault is named with its line.

A key that cannot be read keeps its default. If it is a guard, the default may allow what the person
meant to forbid, so the guard is also in doubt, and whoever applies it must refuse.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

from peerpost.core.text import one_line

EVERYTHING = "*"  # in a list of folders
GUARDS = (
    "bypass_mail",
    "isolated_repos",
    "open_repos",
    "search",
    "search_exclude",
    "unasked_workers",
)
_FORBIDDING_LISTS = ("isolated_repos", "search_exclude")
_STRICTEST_BY_DEFAULT = ("bypass_mail", "open_repos", "unasked_workers")
_NEARLY_THE_SAME, _ALIKE = 0.8, 0.6  # as difflib measures it
_MOST_FAULTS = 20
# An escape such as \t, a variable, a pattern, or a list in one string. None would match a folder.
_NO_FOLDER = r"[\0-\x1f]|^[\s$%\[]|\s$|.\*|\*.|[,;]\s*[~/]"


class _Values(NamedTuple):
    if_stopped: str = "queue"
    bypass_mail: str = "hold"
    history_days: int = 90
    wakes_per_minute: int = 60
    isolated_repos: Sequence[str] = ()
    open_repos: Sequence[str] = ()
    search: bool = True
    search_exclude: Sequence[str] = ()
    notify_command: Sequence[str] = ()
    max_workers: int = 8
    max_worker_depth: int = 2
    worker_resumes: int = 3
    unasked_workers: str = "refuse"
    roots: Mapping[str, list[str]] = {}


class Settings(_Values):
    """The value of each key, and what is wrong with the file."""

    faults: Sequence[str] = ()
    doubts: Mapping[str, str] = MappingProxyType({})  # each guard in doubt, with the fault


class _Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    expected: str


def _one_of(*words: str) -> _Rule:
    return _Rule(lambda value: value in words, " or ".join(f'"{word}"' for word in words))


def _is_paths(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(path, str) and not re.search(_NO_FOLDER, path) for path in value
    )


_POSITIVE = _Rule(
    lambda value: type(value) is int and 0 < value < 10**6, "a whole number from 1 up"
)
_COUNT = _Rule(lambda value: type(value) is int and 0 <= value < 10**6, "a whole number from 0 up")
_FOLDERS = _Rule(_is_paths, 'a list of folders such as ["~/a", "~/b"], or ["*"] for all')

KEYS = {
    "if_stopped": _one_of("queue", "refuse"),
    "bypass_mail": _one_of("hold", "accept"),
    "history_days": _POSITIVE,
    "wakes_per_minute": _POSITIVE,
    "isolated_repos": _FOLDERS,
    "open_repos": _FOLDERS,
    "search": _Rule(lambda value: isinstance(value, bool), "true or false"),
    "search_exclude": _FOLDERS,
    "notify_command": _Rule(
        lambda value: isinstance(value, list) and all(isinstance(each, str) for each in value),
        'a program and its arguments, such as ["python3", "notify.py"]',
    ),
    "max_workers": _COUNT,
    "max_worker_depth": _COUNT,
    "worker_resumes": _COUNT,
    "unasked_workers": _one_of("refuse", "allow"),
    "roots": _Rule(
        lambda value: isinstance(value, dict) and all(map(_is_paths, value.values())),
        "a table with a list of folders for each client",
    ),
}


class _Fault(NamedTuple):
    text: str
    guards: Sequence[str]  # those that it puts in doubt


def parse(text: str) -> Settings:
    import tomllib

    lines = text.split("\n")
    try:
        table = {key: _with_lists(key, value) for key, value in tomllib.loads(text).items()}
        good = {key: value for key, value in table.items() if not check(key, value)}
        faults = list(islice(_faults(table, lines), _MOST_FAULTS + 1))
    except (ValueError, RecursionError) as error:
        return unreadable(_located(str(error), len(text.rstrip().split("\n"))))
    if len(faults) > _MOST_FAULTS:
        faults[-1] = _Fault(f"{faults[-1].text}; later lines were not checked", GUARDS)
    return _settings(good, faults)


def unreadable(fault: str) -> Settings:
    """The settings when nothing in the file can be read: the defaults, and every guard in doubt."""
    return _settings({}, [_Fault(fault, GUARDS)])


def _settings(values: dict[str, Any], faults: Sequence[_Fault]) -> Settings:
    doubts = {guard: fault.text for fault in reversed(faults) for guard in fault.guards}
    shut = doubts.keys() & _STRICTEST_BY_DEFAULT
    made = Settings(**{key: value for key, value in values.items() if key not in shut})
    made.faults, made.doubts = [fault.text for fault in faults], doubts
    return made


def check(key: str, value: Any) -> str | None:
    if key not in KEYS:
        return f"unknown key '{one_line(key, 40)}'. The keys are {', '.join(KEYS)}"
    if not KEYS[key].accepts(value):
        return f"{key} must be {KEYS[key].expected}, not {one_line(repr(value), 40)}"
    return None


def _with_lists(key: str, value: Any) -> Any:
    """Where a list is due, a lone string stands for a list of one."""
    if key == "roots" and isinstance(value, dict):
        return {name: [each] if isinstance(each, str) else each for name, each in value.items()}
    return [value] if KEYS.get(key) is _FOLDERS and isinstance(value, str) else value


def _faults(table: Mapping[str, Any], lines: list[str]) -> Iterator[_Fault]:
    for key, value in table.items():
        # A line that is added at the end of the file lands in the last table.
        members = value if key == "roots" and isinstance(value, dict) else {}
        misplaced = {name: each for name, each in members.items() if _keys_like(name, _ALIKE)}
        for name, each in misplaced.items():
            fault = f"'{one_line(name, 40)}' is inside [roots]. Move it above that line"
            yield _Fault(f"line {_line_of(name, lines)}: {fault}", _guards_meant(name, each))
        if not misplaced and (cause := check(key, value)):
            yield _Fault(f"line {_line_of(key, lines)}: {cause}", _guards_meant(key, value))


def _guards_meant(key: str, value: Any, *, may_list_folders: bool = True) -> list[str]:
    """The guards that a faulty key may stand for, by its spelling and its value."""
    meant = _keys_like(key, _NEARLY_THE_SAME)[:1]
    if isinstance(value, dict):
        for name, each in value.items():
            meant += _guards_meant(name, each, may_list_folders=meant[:1] != ["roots"])
    elif not meant:
        items = value if isinstance(value, list) else [value]
        names_folder = any(isinstance(i, str) and re.search(r"[/\\~*]", i) for i in items)
        meant = _keys_like(key, _ALIKE)
        meant += _FORBIDDING_LISTS if names_folder and may_list_folders else ()
    return [each for each in meant if each in GUARDS]


def _keys_like(name: str, likeness: float) -> list[str]:
    """The known keys that are spelt like the name, the most alike first."""
    if name in KEYS:
        return [name]
    from difflib import get_close_matches

    return get_close_matches(name.lower(), KEYS, len(KEYS), likeness)


def _located(error: str, last_line: int) -> str:
    cause, _, place = error.rpartition(" (at ")
    found = re.match(r"line (\d+)", place)
    return f"line {found[1] if found else last_line}: not valid TOML ({cause or error})"


def _line_of(key: str, lines: list[str]) -> int:
    start = re.compile(rf"""[\s\[]*(roots\.)?["']?{re.escape(key)}["']?\s*[=.\]]""")
    return next((number for number, line in enumerate(lines, 1) if start.match(line)), 1)
