"""A program in a real terminal, through tmux on a private socket."""

import itertools
import shutil
import subprocess

from tests.rig.waiting import until

_numbers = itertools.count()


class Terminal:
    def __init__(self, home, command, *, env, cwd, columns=160, rows=50):
        assert shutil.which("tmux", path=env["PATH"]), "tmux is for tests that are marked slow"
        self._env = env
        self._tmux = ["tmux", "-f", "/dev/null", "-S", f"{home.base}/tmux{next(_numbers)}"]
        size = ["-x", str(columns), "-y", str(rows)]
        # Through env, so that tmux starts no shell and the pane's pid is the program's.
        self._run("new-session", "-d", *size, "-c", str(cwd), "env", *map(str, command))
        self.pid = int(self._run("display-message", "-p", "#{pane_pid}"))

    def _run(self, *arguments):
        return subprocess.run(
            [*self._tmux, *arguments], env=self._env, capture_output=True, text=True, check=False
        ).stdout

    def screen(self):
        return self._run("capture-pane", "-p", "-J")

    def wait_for(self, text):
        until(lambda: text in self.screen(), explain=self.screen)

    def type(self, text):
        self._run("send-keys", "-l", "--", text)

    def press(self, *keys):
        self._run("send-keys", *keys)

    def close(self):
        self._run("kill-server")
