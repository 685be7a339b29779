"""The real Codex, in a scratch home, talking to the scripted model."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import psutil
import tomlkit

from tests.rig import driving, pins
from tests.rig.model import Call
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

VERSION = "0.177.3"
PACKAGES = [f"@openai/codex@{VERSION}"]
# The model's name chooses the tool surface.
DIRECT, CODE_MODE = "scripted", "gpt-6.1-sol"
_TURN_ENDS = ("task_complete", "turn_aborted")


class Codex(driving.Driver):
    name = "codex"
    traits = driving.Traits(wakes_on_resume=False, wakes_after_escape=False)

    def __init__(self, home, model, root=".codex", *, daemon=True):
        super().__init__(home, model)
        self.daemon = daemon
        self.reviews_hooks = False  # whether a start asks for trust, which the driver then denies
        self.root = home.path / root
        self.root.mkdir(exist_ok=True)
        self.binary = pins.installed(PACKAGES, "@openai/codex-*/vendor/*/bin/codex")
        if not (home.bin / "codex").exists():
            (home.bin / "codex").symlink_to(self.binary)
        home.env["SCRIPTED_KEY"] = "dummy"
        self.env = {} if root == ".codex" else {"CODEX_HOME": str(self.root)}
        provider = {
            "name": "scripted",
            "base_url": f"{model.url}/v1",
            "env_key": "SCRIPTED_KEY",
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 0,
        }
        self.configure(
            model=DIRECT,
            model_provider="scripted",
            check_for_update_on_startup=False,
            allow_login_shell=False,
            model_providers={"scripted": provider},
            tui={"animations": False},
            analytics={"enabled": False},
        )
        self.trust(home.project)
        self._seed_daemon()

    def _seed_daemon(self):
        """No updater, and a link in place of the 400 MB that the first start would copy."""
        (self.root / "app-server-daemon").mkdir()
        (self.root / "app-server-daemon/settings.json").write_text(
            json.dumps({"updater": {"autoUpdateEnabled": False}})
        )
        packages = self.root / "packages/app-server-daemon"
        packages.mkdir(parents=True)
        (packages / "current").symlink_to(self.binary.parents[1])

    def configure(self, **settings):
        path = self.root / "config.toml"
        document = tomlkit.parse(path.read_text() if path.exists() else "")
        for key, value in settings.items():
            if isinstance(value, dict) and key in document:
                document[key].update(value)
            else:
                document[key] = value
        path.write_text(tomlkit.dumps(document))

    def trust(self, folder):
        self.configure(projects={str(folder): {"trust_level": "trusted"}})

    def start(self, *flags, cwd=None, env=None, session_id=None):
        cwd = cwd or self.home.project
        self.trust(cwd)
        before = self.loaded()
        terminal = Terminal(
            self.home,
            [self.binary, *flags, *([] if self.daemon else ["--no-daemon"])],
            env=self.home.env | self.env | (env or {}),
            cwd=cwd,
        )
        window = Window(self, terminal)
        self.windows.append(window)
        if self.reviews_hooks:
            terminal.wait_for("Continue without trusting")
            # The dialog ignores keys for its first moments.
            until(lambda: "› 3." in terminal.screen() or terminal.press("End"))
            terminal.press("Enter")
        if session_id:
            until(lambda: session_id in self.loaded(), explain=terminal.screen)
            window.id = session_id
        else:
            window.follow(before)
        terminal.wait_for(f" · {cwd}".replace(str(self.home.path), "~"))
        return window

    def resume(self, session_id, *flags, **options):
        return self.start("resume", session_id, *flags, session_id=session_id, **options)

    def fork(self, session_id):
        return self.start("fork", session_id)

    def install(self):
        self.home.text("install", self.name, "--trust-hooks", env=self.env)

    def shell(self, command):
        """The step with which this client's model runs a command."""
        return Call("exec_command", cmd=command, yield_time_ms=300_000)

    def delegate(self, prompt):
        def wait(request):
            child = re.findall(r'"agent_id":"([^"]+)"', request.text)[-1]
            return Call("wait_agent", targets=[child], timeout_ms=120_000)

        return Call("spawn_agent", message=prompt), wait

    def transcript(self, session_id):
        """The latest file: a rewind begins a new one."""
        found = self.root.glob(f"sessions/*/*/*/rollout-*-{session_id}*.jsonl")
        return max(found, key=lambda path: path.name, default=None)

    def loaded(self):
        """The pid that holds each open thread."""
        held = re.findall(r"FLOCK +\w+ +WRITE (\d+) \S+:(\d+) ", Path("/proc/locks").read_text())
        pids = {int(inode): int(pid) for pid, inode in held}
        threads = {}
        for path in self.root.glob("thread-writer-locks/[0-9a-f]*.lock"):
            with contextlib.suppress(FileNotFoundError, KeyError):
                threads[path.stem] = pids[path.stat().st_ino]
        return threads

    def close(self):
        super().close()
        with contextlib.suppress(OSError, ValueError):
            _kill(json.loads((self.root / "app-server-daemon/daemon.pid").read_text())["pid"])
        # The daemon's socket lies outside the scratch home, behind this link.
        with contextlib.suppress(OSError):
            socket = (self.root / "app-server-control/app-server-control.sock").readlink()
            for path in socket.parent.glob(f"{socket.name}*"):
                path.unlink()


class Window(driving.Window):
    """One interactive process. `id` is its session; `follow` updates it after a switch."""

    def __init__(self, client, terminal):
        super().__init__(client, terminal)
        self._before = {}

    def follow(self, before=None):
        known = self._before if before is None else before
        self.id = max(until(lambda: self.client.loaded().keys() - known, explain=self.screen))

    def submit(self, text):
        self._before = self.client.loaded()
        # A slash that comes while the list of commands is still open completes the first of them.
        word = re.match(r"(/\w+ )?", text)[0]
        if word:
            self.terminal.type(word)
            until(lambda: self._draft().startswith(word.strip()), explain=self.screen)
        self.terminal.type(text.removeprefix(word))
        until(lambda: self._draft().startswith(text[:100].strip()), explain=self.screen)
        # An Enter right behind fast typing counts as part of a paste, unless a key comes between.
        self.terminal.press("End", "Enter")

    def _draft(self):
        return self.screen().rpartition("─\n› ")[2]

    def compact(self):
        before = self._recorded().count('"type":"compacted"')
        self.submit("/compact")
        until(lambda: self._recorded().count('"type":"compacted"') > before, explain=self.screen)
        self.wait_idle()

    def _recorded(self):
        path = self.client.transcript(self.id)
        return path.read_text(errors="replace") if path else ""

    def wait_idle(self):
        def is_idle():
            events = re.findall(
                r'"type":"(task_started|task_complete|turn_aborted)"', self._recorded()
            )
            return not events or events[-1] in _TURN_ENDS

        until(is_idle, explain=self.screen)

    def wait_recorded(self, text):
        until(lambda: text in self._recorded(), explain=self.screen)

    def switch_with(self, command):
        """Run a command that opens another thread in this window, and follow it there."""
        self.submit(command)
        self.follow()

    def kill(self):
        """The window and the holder of its thread: a daemon takes all its threads along."""
        holder = self.client.loaded().get(self.id)
        for pid in filter(None, (self.terminal.pid, holder)):
            _kill(pid)
        until(lambda: self.id not in self.client.loaded())

    def quit(self):
        """In the daemon, the thread stays loaded for a minute."""
        self.submit("/exit")
        until(lambda: not _lives(self.terminal.pid), explain=self.screen)

    def close(self):
        _kill(self.terminal.pid)
        self.terminal.close()


DRIVER = Codex


def _lives(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    until(lambda: not _lives(pid))
