"""A terminal for a client that needs one.

Each session gets a tmux server of its own, since a server gives every later program the
environment of its first starter. It reads no configuration, and ends with its program.
"""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import ClassVar

from peerpost.clients import launcher
from peerpost.clients.kit import launching
from peerpost.clients.launcher import Hitch, KnownSession
from peerpost.clients.protocol import Command, Sighting, Surroundings
from peerpost.host import files, processes
from peerpost.host.polling import polls
from peerpost.host.programs import on_path

# tmux expands formats, and so runs commands, in a folder's name, but not in a variable's value.
_FOLDER, _LAST_SCREEN = "PEERPOST_TERMINAL_FOLDER", "PEERPOST_TERMINAL_LAST_SCREEN"
_AT_THE_END = f"capture-pane -J -S -50 ; save-buffer '#{{{_LAST_SCREEN}}}' ; kill-server"
_LAST_WORDS_S = 1
_SIZE = ("-x", "160", "-y", "50")


def obstacle(surroundings: Surroundings, product: str) -> str | None:
    if sys.platform == "win32":
        return (
            f"this needs tmux for {product}, and Windows has none: open it in a terminal, or in WSL"
        )
    if on_path("tmux", surroundings.environment):
        return None
    install = "brew install tmux" if sys.platform == "darwin" else "sudo apt install tmux"
    return f"{product} runs in tmux, which is not on the PATH: install it, as with `{install}`"


class Terminal:
    def __init__(self, surroundings: Surroundings, key: str) -> None:
        self._surroundings, self._key = surroundings, key
        self._folder = os.path.join(surroundings.state_folder, "terminals")
        self._last_screen = os.path.join(self._folder, f"{key}.screen")

    def open(self, command: Command) -> str | None:
        """Run the command, unless the terminal is open already. Gives the key of its process."""
        if process := self.process():
            return process
        if not os.path.isdir(command.folder or ""):  # tmux would choose another, silently
            raise OSError(f"the folder {command.folder} is gone")
        self.close()
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        variables = {_FOLDER: command.folder or "", _LAST_SCREEN: self._last_screen}
        unset = [word for name in ("TMUX", "TMUX_PANE", *variables) for word in ("-u", name)]
        program = ["env", *unset, *launching.prepared(self._surroundings, command)[0]]
        words = [
            *("start-server", ";", "set", "-g", "remain-on-exit", "on", ";"),
            *("set", "-g", "status-left", "Ctrl-b d leaves it running ", ";"),
            *("set", "-g", "status-left-length", "40", ";"),
            *("set-hook", "-g", "pane-died", _AT_THE_END, ";"),
            *("new-session", "-d", "-P", "-F", "#{pane_pid}", *_SIZE, "-c", f"#{{{_FOLDER}}}"),
            *(f"{word[:-1]}\\;" if word.endswith(";") else word for word in program),
        ]
        opening = self._command(*words)._replace(variables={**command.variables, **variables})
        return _key_of(launching.run(self._surroundings, opening))

    def process(self) -> str | None:
        """The key of the program's process, while it runs."""
        return _key_of(self._ask("display-message", "-p", "#{pane_pid}"))

    def screen(self) -> str:
        return self._ask("capture-pane", "-p", "-J")

    def hitch(self, session: KnownSession, *dialog_texts: str) -> Hitch | None:
        """Tell whether the program has ended, or shows a dialog that has one of these texts."""
        if session.process and processes.liveness(session.process) == "running":
            screen = self.screen() if dialog_texts else ""
            shown = next((text for text in dialog_texts if text in screen), None)
            return Hitch(f'it asks "{shown}"', is_dialog=True) if shown else None
        return Hitch(self.why_ended())

    def why_ended(self) -> str:
        """Give the last words of a program that has ended, and clear its terminal away."""
        # tmux saves the screen and then ends, unless it has missed the end of its program.
        for _ in polls(_LAST_WORDS_S):
            if not (screen := self.screen()):
                break
        with suppress(OSError, ValueError):
            screen = screen or files.read_text(self._last_screen)
        self.close()
        words = screen.partition("Pane is dead")[0]
        return f"it ended at once: {launching.last_words(words) or 'it printed nothing'}"

    def attach_command(self) -> Command | None:
        return self._command("attach-session") if self.process() else None

    def stop(self, session: KnownSession, spared: Collection[int]) -> None:
        """End the session's process, whether or not it runs in this terminal."""
        launching.end_process(session, spared)
        self.close()

    def close(self) -> None:
        if server := _key_of(self._ask("display-message", "-p", "#{pid}")):
            launching.end([server])
        for path in (self._last_screen, os.path.join(self._folder, self._key)):
            with suppress(FileNotFoundError):
                os.unlink(path)

    def _command(self, *words: str) -> Command:
        # By a relative path, since the whole one may be too long for a socket.
        return Command(["tmux", "-u", "-f", os.devnull, "-S", self._key, *words], self._folder)

    def _ask(self, *words: str) -> str:
        with suppress(OSError):
            if os.path.exists(os.path.join(self._folder, self._key)):
                return launching.run(self._surroundings, self._command(*words))
        return ""


class Launcher(launcher.Launcher):
    """For a client each of whose workers runs in a `Terminal`."""

    product: ClassVar[str]  # the client, as people write its name
    program: ClassVar[str]
    dialog_texts: ClassVar[tuple[str, ...]] = ()  # of the questions that can hold up its start

    def obstacle(self, *, for_worker: bool) -> str | None:
        missing = launching.missing(self.surroundings, self.program, self.product)
        return obstacle(self.surroundings, self.product) or missing

    def hitch(self, session: KnownSession) -> Hitch | None:
        return self._terminal(session.key).hitch(session, *self.dialog_texts)

    def stop(
        self, session: KnownSession, sighting: Sighting | None, spared: Collection[int]
    ) -> None:
        self._terminal(session.key).stop(session, spared)

    def attach_command(self, session: KnownSession) -> Command | None:
        return self._terminal(session.key).attach_command()

    def _terminal(self, key: str) -> Terminal:
        return Terminal(self.surroundings, key)


def _key_of(printed_pid: str) -> str | None:
    with suppress(ValueError, processes.Hidden):
        if process := processes.find(int(printed_pid)):
            return process.key
    return None
