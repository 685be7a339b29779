"""Changing config.toml, with its comments, encoding and line ends kept."""

from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from peerpost.core import settings
from peerpost.core.errors import UsageError
from peerpost.host.text_file import TextFile
from peerpost.office import callers
from peerpost.office.context import Office


def parse_value(key: str, given: str) -> Any:
    """As TOML, or else as a bare word; where a list is due, one folder stands for a list of one."""
    try:
        return tomlkit.parse(f"value = {given}").unwrap()["value"]
    except TOMLKitError:
        is_list = key.startswith("roots.") or getattr(settings.Settings(), key, None) == ()
        return [given] if is_list else given


def current(office: Office, key: str | None) -> dict[str, Any]:
    values = office.settings._asdict()
    name = key and key.partition(".")[0]
    if name and name not in values:
        raise UsageError("usage", f"{settings.check(name, None)}.")
    return {name: values[name]} if name else values


def change(office: Office, key: str, value: Any) -> None:
    """A value of None takes the key out, so that its default applies."""
    callers.require_person(office, "Changing the settings")
    write(office, key, value)


def write(office: Office, key: str, value: Any) -> None:
    name, _, member = key.partition(".")
    file = TextFile(office.settings_path)
    try:
        document = tomlkit.parse(file.text)
    except TOMLKitError as error:
        raise file.refusal(f"it is not valid TOML ({error})") from None
    fault = settings.check(name, {member: value} if member else value)
    if fault and (value is not None or (name not in settings.KEYS and name not in document)):
        raise UsageError("usage", f"Nothing was changed: {fault}.")
    table: Any = document.setdefault(name, {}) if member else document
    if not isinstance(table, dict):
        raise file.refusal(f"{name} is no table")
    if value is None:
        table.pop(member or name, None)
    else:
        table[member or name] = value
    file.save(tomlkit.dumps(document))
