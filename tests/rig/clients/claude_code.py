"""The real Claude Code, in a scratch home, talking to the scripted model."""

import json
import os
import signal
import subprocess

from tests.rig import pins
from tests.rig.model import Call
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

PACKAGES = ["@anthropic-ai/claude-code@2.1.358"]
_KEY = "sk-ant-dummy-key-for-the-scripted-model"


class ClaudeCode:
    def __init__(self, home, model, root=".claude"):
        self.home, self.model = home, model
        self.root = home.path / root
        self.root.mkdir(exist_ok=True)
        self.binary = pins.installed(PACKAGES, "@anthropic-ai/claude-code-*/claude")
        if not (home.bin / "claude").exists():
            (home.bin / "claude").symlink_to(self.binary)
        home.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": _KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }
        is_default = root == ".claude"
        self.env = {} if is_default else {"CLAUDE_CONFIG_DIR": str(self.root)}
        seed = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "hasSeenAutoDefaultNotice": True,
            "customApiKeyResponses": {"approved": [_KEY[-20:]]},
            "projects": {str(home.base): {"hasTrustDialogAccepted": True}},
        }
        self._seed = (home.path if is_default else self.root) / ".claude.json"
        self._seed.write_text(json.dumps(seed))
        self.configure(
            skipDangerousModePermissionPrompt=True,
            permissions={"allow": ["Bash", "Edit", "Write", "Read"], "defaultMode": "default"},
        )
        self._windows = []

    def configure(self, **settings):
        path = self.root / "settings.json"
        before = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(before | settings))

    def trust(self, folder):
        seed = json.loads(self._seed.read_text())
        seed["projects"][str(folder)] = {"hasTrustDialogAccepted": True}
        self._seed.write_text(json.dumps(seed))

    def start(self, *flags, cwd=None, env=None):
        terminal = Terminal(
            self.home,
            [self.binary, *flags],
            env=self.home.env | self.env | (env or {}),
            cwd=cwd or self.home.project,
        )
        window = Window(self, terminal)
        self._windows.append(window)
        until(lambda: window.record().get("status"), explain=terminal.screen)
        terminal.wait_for("❯")
        window.id = window.record()["sessionId"]
        return window

    def resume(self, session_id, *flags, **options):
        return self.start("--resume", session_id, *flags, **options)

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

    def shell(self, command):
        """The step with which this client's model runs a command."""
        return Call("Bash", command=command)

    def transcript(self, session_id):
        return next(self.root.glob(f"projects/*/{session_id}.jsonl"), None)

    def close(self):
        for window in self._windows:
            window.close()


class Window:
    """One interactive process. `id` is its session; `follow` updates it after a switch."""

    def __init__(self, client, terminal):
        self.client, self.terminal = client, terminal
        self.id = None
        self._killed = False

    def record(self):
        try:
            return json.loads((self.client.root / f"sessions/{self.terminal.pid}.json").read_text())
        except (OSError, ValueError):
            return {}

    def follow(self):
        until(lambda: self.record().get("sessionId", self.id) != self.id, explain=self.screen)
        self.id = self.record()["sessionId"]

    def screen(self):
        return self.terminal.screen()

    def submit(self, text):
        self.terminal.type(text)
        self.terminal.wait_for(f"❯\N{NO-BREAK SPACE}{text}")
        self.terminal.press("Enter")

    def turn(self, text):
        """Type a prompt, and wait for the end of its turn."""
        self.submit(text)
        request = self.got(text)
        self.wait_idle()
        return request

    def got(self, text):
        return self.client.model.wait_for(self.id, text, explain=self.screen)

    def requests(self):
        return self.client.model.requests(self.id)

    def wait_idle(self):
        until(lambda: self.record().get("status") == "idle", explain=self.screen)

    def wait_recorded(self, text):
        def recorded():
            path = self.client.transcript(self.id)
            return path and text in path.read_text(errors="replace")

        until(recorded, explain=self.screen)

    def escape(self):
        self.terminal.press("Escape")

    def kill(self):
        os.kill(self.terminal.pid, signal.SIGKILL)
        self._killed = True
        until(lambda: not os.path.exists(f"/proc/{self.terminal.pid}"))

    def quit(self):
        self.submit("/exit")
        until(lambda: not os.path.exists(f"/proc/{self.terminal.pid}"), explain=self.screen)
        self._killed = True

    def close(self):
        if not self._killed and os.path.exists(f"/proc/{self.terminal.pid}"):
            self.kill()
        self.terminal.close()
