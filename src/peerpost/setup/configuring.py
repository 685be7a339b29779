"""Changing config.toml, with its comments, encoding and line ends kept."""

import os
import re
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from peerpost.clients import PACKAGES
from peerpost.core import settings
from peerpost.core.errors import EnvironmentFault, UsageError
from peerpost.core.text import one_line, storable
from peerpost.host import files
from peerpost.host.text_file import TextFile
from peerpost.runtime.context import Runtime


def parse_value(key: str, given: str) -> Any:
    """Read a value as TOML, or as a bare word. Where a list is due, a folder is a list of one."""
    if storable(given) != given:
        raise UsageError("usage", "Nothing was changed: the value is not UTF-8 text.")
    is_list = key.startswith("roots.") or getattr(settings.Settings(), key, None) == ()
    wants_folders = is_list and key != "notify_command"
    if wants_folders and given and not given.lstrip().startswith("["):
        return [_anchored(given)]
    try:
        value = tomlkit.value(given.strip()).unwrap()
    except TOMLKitError:
        return given
    return [*map(_anchored, value)] if wants_folders and isinstance(value, list) else value


def _anchored(folder: Any) -> Any:
    """Make a relative path absolute: it would mean another place to each process."""
    is_relative = isinstance(folder, str) and folder not in ("", "*") and folder[0] != "~"
    return os.path.abspath(folder) if is_relative else folder


def write(runtime: Runtime, key: str, value: Any) -> None:
    """Set a key in the file. A value of None takes it out, so that its default applies."""
    name, _, member = key.partition(".")
    file = TextFile(runtime.settings_path)
    text = file.text.replace("\r\n", "\n")
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise file.refusal(f"it is not valid TOML ({error})") from None
    fault = settings.check(name, {member: value} if member else value)
    if fault and (value is not None or (name not in settings.KEYS and name not in document)):
        raise UsageError("usage", f"Nothing was changed: {fault}.")
    if member and (name != "roots" or (value is not None and member not in PACKAGES)):
        known = ", ".join(f"roots.{client}" for client in PACKAGES)
        cause = f"there is no key '{one_line(key, 40)}'. The keys with a dot are {known}"
        raise UsageError("usage", f"Nothing was changed: {cause}.")
    if value is None and name not in document:
        return
    if name not in document and not isinstance(value, dict) and not member:
        # tomlkit would put it between the first table and the comment above that.
        tables = re.search(r"^\n*(#.*\n)*\[", text, re.MULTILINE)
        if tables and '"""' not in text and "'''" not in text:
            place = tables.start()
            _save(file, text[:place] + tomlkit.dumps({name: value}) + text[place:], key)
            return
    table: Any = document.setdefault(name, {}) if member else document
    if not isinstance(table, dict):
        raise file.refusal(f"{name} is no table")
    if value is None:
        table.pop(member or name, None)
    else:
        table[member or name] = value
    _save(file, tomlkit.dumps(document), key)


def _save(file: TextFile, text: str, key: str) -> None:
    file.text = text.replace("\n", file.newline)
    try:
        file.save()
    except OSError as error:
        raise EnvironmentFault(
            "bad-settings",
            f"{file.path} was left untouched: it cannot be written ({files.cause(error)}). "
            f"Change {key} there by the means that you manage it with.",
        ) from None
