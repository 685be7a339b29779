"""What `install` found and made for one client, so that `uninstall` can put things back.

It is a file beside the store, since `uninstall` must work when the store does not. Without it,
`uninstall` still takes out all that is peerpost's.
"""

import json
import os
from contextlib import suppress
from typing import Any

from peerpost.host import files
from peerpost.host.settings_file import Keys


class InstallRecord:
    def __init__(self, path: str) -> None:
        self.path = path
        self.roots: list[str] = []
        self.made: list[str] = []
        # For each settings file: the values that were replaced, and the empty objects and lists
        # that were filled. Under no keys at all stands the text of a file that had no settings.
        self.found: dict[str, dict[Keys, Any]] = {}
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            saved = files.read_object(path)
            self.roots, self.made, self.found = (
                [*map(os.fspath, saved["roots"])],
                [*map(os.fspath, saved["made"])],
                {f: {tuple(k): v for k, v in pairs} for f, pairs in saved["found"].items()},
            )

    def will_make(self, path: str) -> None:
        """Note the file and the folders above it, as far as they are missing."""
        path = os.path.realpath(path)
        while not os.path.lexists(path) and path != os.path.dirname(path):
            self.made.append(path)
            path = os.path.dirname(path)

    def save(self) -> None:
        saved = {
            "roots": sorted(set(self.roots)),
            "made": sorted(set(self.made)),
            "found": {path: [*values.items()] for path, values in self.found.items()},
        }
        files.replace(self.path, json.dumps(saved, indent=2, default=str).encode())

    def close(self) -> None:
        """Remove the folders that were made and are empty again, and then this record."""
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(self.path)
        for folder in [*sorted(self.made, reverse=True), os.path.dirname(self.path)]:
            with suppress(OSError):
                os.rmdir(folder)
