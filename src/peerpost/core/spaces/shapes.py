"""Checking JSON against a dataclass, for a machine that has no pydantic.

Each shape is declared once. The hub hands it to pydantic, which reads the same bounds through
`__get_pydantic_core_schema__` and puts them in the OpenAPI document. Unknown fields are ignored
on both sides, so that a later version can add some.
"""

import json
import re
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

Shape = TypeVar("Shape")
_Reader = Callable[[Any], Any]


class Malformed(ValueError):
    """Says where the data is wrong, and never repeats it: it may be a stranger's."""


@dataclass(frozen=True)
class Text:
    pattern: str
    most_chars: int = 300

    def holds(self, value: str) -> bool:
        return len(value) <= self.most_chars and bool(re.fullmatch(self.pattern, value))

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        bounds = {"pattern": f"^(?:{self.pattern})$", "max_length": self.most_chars}
        return handler(source) | bounds


@dataclass(frozen=True)
class Within:
    low: int
    high: int

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        finite = {"allow_inf_nan": False} if source is float else {}
        return handler(source) | {"ge": self.low, "le": self.high} | finite


@dataclass(frozen=True)
class AtMost:
    items: int

    def holds(self, value: list[Any]) -> bool:
        return len(value) <= self.items

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | {"max_length": self.items}


def encode(value: object) -> bytes:
    return json.dumps(value, default=vars, separators=(",", ":")).encode()


def decode(shape: type[Shape], data: bytes | str) -> Shape:
    """Raises Malformed."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        raise Malformed("it is not JSON") from None
    read: Callable[[Any], Shape] = _reader(shape, shape.__name__)  # type: ignore[arg-type]
    return read(value)


@cache
def _reader(hint: Any, place: str) -> _Reader:
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, type) and is_dataclass(hint):
        return _record_reader(hint, place)
    if origin is Annotated:
        inner, require = _reader(arguments[0], place), _checker(arguments[1].holds, place)
        return lambda value: require(inner(value))
    if origin is Literal:
        return _checker(lambda value: isinstance(value, str) and value in arguments, place)
    if origin is list:
        item, require = _reader(arguments[0], place), _reader(list, place)
        return lambda value: [item(each) for each in require(value)]
    if type(None) in arguments:
        present = _reader(arguments[0], place)
        return lambda value: None if value is None else present(value)
    if hint is str:
        return _checker(lambda value: isinstance(value, str) and _is_unicode(value), place)
    types = (int, float) if hint is float else (hint,)
    return _checker(lambda value: type(value) in types, place)


def _record_reader(shape: Any, place: str) -> _Reader:
    hints = get_type_hints(shape, include_extras=True)
    parts = [
        (
            field.name,
            _reader(hints[field.name], f"{shape.__name__}.{field.name}"),
            field.default is MISSING and field.default_factory is MISSING,
        )
        for field in fields(shape)
    ]
    require = _reader(dict, place)

    def read(value: Any) -> Any:
        given = require(value)
        wanted = [part for part in parts if part[2] or part[0] in given]
        return shape(**{name: reader(given.get(name)) for name, reader, _ in wanted})

    return read


def _checker(holds: Callable[[Any], bool], place: str) -> _Reader:
    def check(value: Any) -> Any:
        if not holds(value):
            raise Malformed(f"{place} is missing or not valid")
        return value

    return check


def _is_unicode(text: str) -> bool:
    return text.isascii() or not re.search(r"[\ud800-\udfff]", text)
