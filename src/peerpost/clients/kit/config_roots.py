"""The folders in which a client keeps its settings and records. A person may have several."""

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.kit import stamps
from peerpost.clients.protocol import Command, Surroundings


class ConfigRoots(NamedTuple):
    program: str
    variable: str  # tells the program which root to use
    usual: tuple[str, ...]  # the path below the home folder of the root that it uses otherwise
    expands_tilde: bool = False  # in that variable

    def default(self, surroundings: Surroundings) -> str:
        """The root that the program would use if it were started from here."""
        chosen = surroundings.environment.get(self.variable, "")
        chosen = os.path.expanduser(chosen) if self.expands_tilde else chosen
        return os.path.abspath(chosen or os.path.join(surroundings.home, *self.usual))

    def find(self, surroundings: Surroundings) -> list[str]:
        """Each root that exists, once: the default, the extra ones, and the likes of ~/.usual-2."""
        paths = [self.default(surroundings), *surroundings.extra_roots()]
        with suppress(OSError):
            paths += _lookalikes(surroundings.home, *self.usual)
        distinct: dict[object, str] = {}
        for path in dict.fromkeys(paths):
            with suppress(OSError, ValueError):
                if stat.S_ISDIR((facts := os.stat(path)).st_mode):
                    distinct.setdefault((facts.st_dev, facts.st_ino or path), path)
        return list(distinct.values())

    def command(
        self, surroundings: Surroundings, root: str | None, folder: str | None, *arguments: str
    ) -> Command:
        """A run of the program with that root, in that folder."""
        is_usual = root == os.path.join(surroundings.home, *self.usual)
        variables = {self.variable: root} if root and not is_usual else {}
        return Command([self.program, *arguments], folder, variables)


@stamps.kept_while(stamps.of_file)
def _lookalikes(home: str, prefix: str, *below: str) -> list[str]:
    names = sorted(name for name in os.listdir(home) if name.startswith(prefix))
    return [os.path.join(home, name, *below) for name in names]
