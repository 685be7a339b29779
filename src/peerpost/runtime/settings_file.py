"""Reading config.toml, and reading it again only when it may have changed."""

import errno
import os
import time

from peerpost.core import limits, settings
from peerpost.core.settings import Settings
from peerpost.host import changes, files


class SettingsFile:
    def __init__(self, path: str) -> None:
        self._path = path
        self._stamp: changes.Stamp = None
        self._settings = Settings()

    def current(self) -> Settings:
        began_ns, (stamp,) = time.time_ns(), changes.stamps([self._path])
        if not isinstance(stamp, tuple):
            return self._read() if self._may_exist(stamp) else Settings()
        if stamp != self._stamp:
            self._settings = self._read()
            self._stamp = stamp if changes.was_at_rest(stamp, began_ns) else None
        return self._settings

    def _may_exist(self, error_number: int | None) -> bool:
        """A link into a folder of dotfiles that has moved is no absent file."""
        return error_number != errno.ENOENT or os.path.islink(self._path)

    def _read(self) -> Settings:
        try:
            return settings.parse(files.read_text(self._path, limits.SETTINGS_BYTES))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            return settings.unreadable(f"line {line}: not UTF-8. Save it as UTF-8")
        except (OSError, ValueError) as error:
            return settings.unreadable(f"cannot be read ({files.cause(error)})")
