"""The real Claude Code, in a scratch home, talking to the scripted model."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import psutil

from tests.rig import driving, pins
from tests.rig.model import Call
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

PACKAGES = ["@anthropic-ai/claude-code@2.1.358"]
_KEY = "sk-ant-dummy-key-for-the-scripted-model"


class ClaudeCode(driving.Driver):
    name = "claude-code"

    def __init__(self, home, model, root=".claude"):
        super().__init__(home, model)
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
        self.windows.append(window)
        until(lambda: window.record().get("status"), explain=terminal.screen)
        terminal.wait_for("❯")
        window.id = window.record()["sessionId"]
        return window

    def resume(self, session_id, *flags, **options):
        return self.start("--resume", session_id, *flags, **options)

    def fork(self, session_id):
        window = self.resume(session_id, "--fork-session")
        window.id = session_id
        window.follow()
        return window

    def records(self):
        """The registry records of the processes that run."""
        found = []
        for path in self.root.glob("sessions/*.json"):
            with contextlib.suppress(OSError, ValueError):
                if os.path.exists(f"/proc/{path.stem}"):
                    found.append(json.loads(path.read_text()))
        return found

    def start_in_background(self, *flags):
        """Gives the job's short id."""
        return re.search(r"attach (\w+)", self.run("--bg", *flags))[1]

    def attach(self, job):
        command, env = [self.binary, "attach", job], self.home.env | self.env
        window = Window(self, Terminal(self.home, command, env=env, cwd=self.home.project))
        self.windows.append(window)
        window.show_job(job)
        return window

    def close(self):
        if (self.root / "daemon.lock").exists():
            command = [self.binary, "daemon", "stop", "--any"]
            subprocess.run(command, env=self.home.env | self.env, capture_output=True, check=False)
        # The supervisor's sockets lie outside the scratch home.
        with contextlib.suppress(OSError):
            log = (self.root / "daemon.log").read_text()
            for folder in re.findall(r"bound at (/tmp/cc-daemon-\d+/\w+)/", log):
                shutil.rmtree(folder, ignore_errors=True)
        super().close()

    def shell(self, command):
        return Call("Bash", command=command)

    def delegate(self, prompt):
        return (Call("Agent", description="a side job", prompt=prompt),)

    def transcript(self, session_id):
        return next(self.root.glob(f"projects/*/{session_id}.jsonl"), None)


class Window(driving.Window):
    """One interactive process. `id` is its session; `follow` updates it after a switch."""

    job = None  # once it shows a background session

    def record(self):
        if self.job:
            return next((r for r in self.client.records() if r.get("jobId") == self.job), {})
        try:
            return json.loads((self.client.root / f"sessions/{self.terminal.pid}.json").read_text())
        except (OSError, ValueError):
            return {}

    def follow(self):
        until(lambda: self.record().get("sessionId", self.id) != self.id, explain=self.screen)
        self.id = self.record()["sessionId"]

    def show_job(self, job):
        self.job = job
        until(
            lambda: self.record().get("status") and not self.record().get("unwatched"),
            explain=self.screen,
        )
        self.terminal.wait_for("mode on")
        self.id = self.record()["sessionId"]

    def leave_and_come_back(self, meanwhile=lambda: None):
        """Left, then Enter. The first time, the conversation moves to the background."""
        self.terminal.press("Left")
        job = self.job or until(lambda: self.record().get("parkedJobId"), explain=self.screen)
        self.job = job
        meanwhile()
        self.terminal.wait_for("describe a task for a new session")
        until(lambda: self.record().get("status"), explain=self.screen)
        self.terminal.press("Enter")
        self.show_job(job)

    def send_to_background(self):
        """/bg, which ends this process. Gives the job's short id."""
        self.submit("/bg")
        self.wait_gone()
        rows = self.client.transcript(self.id).read_text()
        return re.findall(r'"continuedInSessionId":"(\w+)', rows)[-1]

    def courier(self):
        (found,) = until(
            lambda: [
                child
                for child in psutil.Process(self.record()["pid"]).children()
                if child.status() != psutil.STATUS_ZOMBIE and "mcp" in child.cmdline()
            ]
        )
        return found

    def submit(self, text):
        self.terminal.type(text)
        # Just after an attach, the prompt's own mark may not be drawn.
        typed = rf"(❯\N{{NO-BREAK SPACE}}|─\n  ){re.escape(text)}"
        until(lambda: re.search(typed, self.screen()), explain=self.screen)
        self.terminal.press("Enter")

    def wait_idle(self):
        until(lambda: self.record().get("status") == "idle", explain=self.screen)

    def wait_recorded(self, text):
        def recorded():
            path = self.client.transcript(self.id)
            return path and text in path.read_text(errors="replace")

        until(recorded, explain=self.screen)

    def compact(self):
        self.submit("/compact")
        self.wait_recorded("compact_boundary")
        self.wait_idle()

    def quit(self):
        self.submit("/exit")
        self.wait_gone()


DRIVER = ClaudeCode
