"""What the drivers in `clients/` share, and what `tests/real/every_client/` asks of them."""

import importlib
import os
import pkgutil
import signal
import subprocess
from abc import ABC, abstractmethod
from typing import NamedTuple

from tests.rig import clients
from tests.rig.waiting import until


class Traits(NamedTuple):
    """A client's limits. The scenarios assert each one, whichever way it is set."""

    wakes: bool = True
    wakes_on_resume: bool = True
    wakes_after_escape: bool = True
    enters_mid_turn: bool = True
    evidence: str = "transcript"


def drivers():
    """The `DRIVER` of each file in `clients/`, by its client's name."""
    modules = [
        importlib.import_module(f"{clients.__name__}.{found.name}")
        for found in pkgutil.iter_modules(clients.__path__)
    ]
    return {each.DRIVER.name: each.DRIVER for each in modules if hasattr(each, "DRIVER")}


class Driver(ABC):
    name: str
    binary: os.PathLike
    env: dict  # beside the home's
    traits = Traits()

    def __init__(self, home, model):
        self.home, self.model = home, model
        self.windows = []

    def install(self):
        self.home.text("install", self.name)

    def run(self, *arguments):
        """Run to the end with no terminal, and return what it printed."""
        done = subprocess.run(
            [self.binary, *arguments],
            env=self.home.env | self.env,
            cwd=self.home.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @abstractmethod
    def start(self, *flags, cwd=None):
        """An idle interactive session whose id is known."""

    @abstractmethod
    def resume(self, session_id):
        """The session in a new window, with no keystroke."""

    @abstractmethod
    def fork(self, session_id):
        """A new session with this one's history, in a window of its own."""

    @abstractmethod
    def shell(self, command):
        """The step with which this client's model runs a command to its end."""

    @abstractmethod
    def delegate(self, prompt):
        """The steps that start a subagent and wait for it."""

    def close(self):
        for window in self.windows:
            window.close()


class Window(ABC):
    """One interactive process. `id` is the client's own id for its session."""

    def __init__(self, client, terminal):
        self.client, self.terminal = client, terminal
        self.id = None
        self._killed = False

    @property
    def address(self):
        """peerpost's id for the session."""
        return self.id

    @abstractmethod
    def submit(self, text): ...

    @abstractmethod
    def wait_idle(self): ...

    @abstractmethod
    def compact(self): ...

    def screen(self):
        return self.terminal.screen()

    def turn(self, text):
        """Type a prompt, and wait for the end of its turn."""
        before = len(self.requests())
        self.submit(text)
        request = until(
            lambda: [r for r in self.requests()[before:] if r.answered and text in r.text],
            explain=self.screen,
        )[0]
        self.wait_idle()
        return request

    def got(self, text):
        return self.client.model.wait_for(self.id, text, explain=self.screen)

    def requests(self):
        return self.client.model.requests(self.id)

    def escape(self):
        self.terminal.press("Escape")

    def kill(self):
        os.kill(self.terminal.pid, signal.SIGKILL)
        self.wait_gone()

    def wait_gone(self):
        until(lambda: not os.path.exists(f"/proc/{self.terminal.pid}"), explain=self.screen)
        self._killed = True

    def close(self):
        if not self._killed and os.path.exists(f"/proc/{self.terminal.pid}"):
            self.kill()
        self.terminal.close()
