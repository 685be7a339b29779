"""A scratch user: a home folder, an environment built from nothing, and the peerpost command."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from tests.rig import forking

WINDOWS = sys.platform == "win32"
PEERPOST = str(Path(sysconfig.get_path("scripts"), "peerpost.exe" if WINDOWS else "peerpost"))
# Elsewhere a short path, since socket paths below it are limited to about 100 bytes.
_SCRATCH = tempfile.gettempdir() if WINDOWS else "/tmp"
_WINDOWS_FOLDER = os.environ.get("SYSTEMROOT")


class Home:
    forks = False  # whether commands run in forks (see forking.py), or each in a new interpreter

    def __init__(self):
        self.base = Path(tempfile.mkdtemp(prefix="pp", dir=_SCRATCH)).resolve()
        self.path, self.bin = self.folder("home"), self.folder("bin")
        self.project = self.folder("shop")
        self.state = self.path / ".peerpost"
        self.env = self._on_windows() if WINDOWS else self._on_unix()
        self._children = []

    def _on_unix(self):
        (self.bin / "peerpost").symlink_to(PEERPOST)
        return {
            "HOME": str(self.path),
            "USER": "tester",
            "PATH": f"{self.bin}:{self._system_tools()}",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TMPDIR": str(self.folder("tmp")),
            "XDG_RUNTIME_DIR": str(self.folder("run")),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def _on_windows(self):
        shutil.copy(PEERPOST, self.bin)
        return {
            "USERPROFILE": str(self.path),
            "USERNAME": "tester",
            "APPDATA": str(self.folder("home/AppData/Roaming")),
            "LOCALAPPDATA": str(self.folder("home/AppData/Local")),
            "PATH": rf"{self.bin};{_WINDOWS_FOLDER}\system32",
            "SYSTEMROOT": _WINDOWS_FOLDER,
            "TEMP": str(self.folder("tmp")),
            "TMP": str(self.folder("tmp")),
        }

    def _system_tools(self):
        """Links to the tools that tests need, so that no client on the machine is on PATH."""
        folder = self.folder("tools")
        for name, path in _TOOLS.items():
            (folder / name).symlink_to(path)
        return folder

    def folder(self, name):
        path = self.base / name
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    def run(self, *arguments, stdin=b"", cwd=None, env=None):
        command, env = [PEERPOST, *map(str, arguments)], self.env | (env or {})
        env = {name: os.fspath(value) for name, value in env.items()}
        run = forking.run if self._forks(command, env) else _run_anew
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = run(command, input=stdin, cwd=cwd or self.project, env=env, timeout=120)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def _forks(self, command, env):
        return self.forks and forking.can_run(command, env)

    def text(self, *arguments, status=0, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def json(self, *arguments, status=0, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments, **options):
        return self.json(*arguments, status=3, **options)["error"]

    def delivery(self, message_id, *flags, status=0):
        (only,) = self.json("status", message_id, *flags, status=status)["deliveries"]
        return only

    def spawn(self, *command, env=None, **options):
        options.setdefault("cwd", self.project)
        child = subprocess.Popen(list(map(str, command)), env=self.env | (env or {}), **options)
        self._children.append(child)
        return child

    def serve(self, program, *arguments, log):
        """Start a server that prints to the open file `log`."""
        command = [str(each) for each in (program, *arguments)]
        if not (program == PEERPOST and self._forks(command, self.env)):
            return self.spawn(*command, stdout=log, stderr=log)
        with open(os.devnull) as nothing:
            streams = [nothing.fileno(), log.fileno(), log.fileno()]
            self._children.append(forking.Fork(command, self.env, self.project, streams))
        return self._children[-1]

    def close(self):
        for child in self._children:
            child.kill()
            child.wait()
            for pipe in filter(None, (child.stdin, child.stdout, child.stderr)):
                pipe.close()
        shutil.rmtree(self.base, ignore_errors=True)


_run_anew = partial(subprocess.run, capture_output=True, check=False)
_TOOL_NAMES = (
    "bash sh env cat ls sleep touch mkdir rm mv cp head tail grep sed awk tr cut sort find wc "
    "basename dirname readlink uname id ps git tmux unshare mount true false test printf echo"
)
_TOOLS = {
    name: path
    for name in _TOOL_NAMES.split()
    if (path := shutil.which(name, path=os.environ.get("PATH")))
}
