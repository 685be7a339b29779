"""Typed functions over the named SQL in this folder.

Each subject is a pair of files. `mail.sql` holds statements, each under a line `-- name: NAME`, and
`mail.py` declares a method of that name for each. A method's parameters fill the statement's
`:parameters`; one called `row` gives all of its fields. The return type says how rows are read:

    None             nothing is read
    bool             whether the first value is true; False with no row
    X, or X | None   the first row
    list[X]          every row
    Iterator[X]      every row, as far as it is read, if the connection gives a cursor

X is a named tuple, a plain tuple or, for a single column, any other type.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from operator import itemgetter
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

Subject = TypeVar("Subject")
Rows = list[tuple[Any, ...]]
Run = Callable[[str, dict[str, Any]], Iterable[tuple[Any, ...]]]


def bind(subject: Callable[[], Subject], read: Run, write: Run) -> Subject:
    """An object with the subject's methods. `write` runs the statements that change anything."""
    return cast(Subject, _Bound(subject, read, write))


@cache
def statements(path: str) -> dict[str, str]:
    with open(path, encoding="utf-8") as file:
        blocks = [block.partition("\n") for block in file.read().split("-- name: ")[1:]]
    return {name: sql.strip() for name, _, sql in blocks}


class _Bound:
    def __init__(self, subject: object, read: Run, write: Run) -> None:
        self._subject, self._read, self._write = subject, read, write

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Each method is made on first use, since a process needs few of them."""
        names, sql, changes, is_lazy, shaped = _plan(self._subject, name)
        run = self._write if changes else self._read

        def method(*given: Any, **values: Any) -> Any:
            values.update(zip(names, given, strict=False))
            rows = run(sql, values["row"]._asdict() if "row" in values else values)
            return shaped(rows if is_lazy else [*rows])

        setattr(self, name, method)
        return method


@cache
def _plan(subject: object, name: str) -> tuple[list[str], str, bool, bool, Callable[[Any], Any]]:
    """A method's parameters, its SQL, whether that writes, and how its rows are read."""
    types = dict(getattr(subject, name).__annotations__)
    path = str(sys.modules[subject.__module__].__file__).removesuffix(".py") + ".sql"
    result, sql = types.pop("return"), statements(path)[name]
    changes = any(line.startswith(("INSERT", "UPDATE", "DELETE")) for line in sql.split("\n"))
    return [*types], sql, changes, get_origin(result) is Iterator, _reader(result)


def _reader(result: Any) -> Callable[[Any], Any]:
    if result is bool:
        return lambda rows: bool(rows and rows[0][0])
    is_many = get_origin(result) in (list, Iterator)
    shape = get_args(result)[0] if is_many or isinstance(result, UnionType) else result
    make = tuple if get_origin(shape) is tuple else getattr(shape, "_make", itemgetter(0))
    if is_many:
        gather: Any = list if get_origin(result) is list else iter
        return lambda rows: gather(map(make, rows))
    return lambda rows: make(rows[0]) if rows else None
