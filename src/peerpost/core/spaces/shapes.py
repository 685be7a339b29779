"""Declaring the JSON of Spaces once, for both of the libraries that check it.

A member reads with msgspec, which loads in a tenth of pydantic's time. The hub's FastAPI reads with
pydantic, and puts the same bounds in the OpenAPI document. Both ignore unknown fields, so that a
later version can add some.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import msgspec

_Read = TypeVar("_Read")


class Malformed(ValueError):
    """Says where the data is wrong, and never repeats it: it may be a stranger's."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Shape:
    """Each subclass is a frozen dataclass, which is a form that both libraries read."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class _ForPydantic:
    """Bounds that pydantic finds in an annotation, so that only the hub has to import it."""

    def __init__(self, **bounds: object) -> None:
        self._bounds = bounds

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        finite = {"allow_inf_nan": False} if source is float else {}
        return handler(source) | self._bounds | finite


def matching(pattern: str, most_chars: int = 300) -> tuple[object, ...]:
    """The bounds of a string, to unpack into `Annotated`. Python's `$` would allow a line end."""
    for_hub = _ForPydantic(pattern=f"^(?:{pattern})$", max_length=most_chars)
    return msgspec.Meta(pattern=rf"\A(?:{pattern})\Z", max_length=most_chars), for_hub


def up_to(most: int) -> tuple[object, ...]:
    """The bounds of a number, which is never negative."""
    return msgspec.Meta(ge=0, le=most), _ForPydantic(ge=0, le=most)


def at_most(items: int) -> tuple[object, ...]:
    """The bounds of a list."""
    return msgspec.Meta(max_length=items), _ForPydantic(max_length=items)


def encode(value: object) -> bytes:
    return json.dumps(value, default=vars, separators=(",", ":")).encode()


def decode(shape: type[_Read], data: bytes | str) -> _Read:
    """Read JSON as that shape. Raises Malformed, which names the field at fault."""
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError as error:
        # Only the field's path is passed on, since msgspec's words can quote the value.
        path = re.findall(r" - at `\$([^`]*)`\Z", str(error))
        missing = re.findall(r"\AObject missing required field `(\w+)`", str(error))
        place = ".".join([shape.__name__ + "".join(path), *missing])
        raise Malformed(f"{place} is missing or not valid") from None
    except (ValueError, RecursionError):
        raise Malformed("it is not JSON") from None
