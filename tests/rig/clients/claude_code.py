"""The real Claude Code, in a scratch home, talking to the scripted model."""

import json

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

    def shell(self, command):
        return Call("Bash", command=command)

    def delegate(self, prompt):
        return (Call("Agent", description="a side job", prompt=prompt),)

    def transcript(self, session_id):
        return next(self.root.glob(f"projects/*/{session_id}.jsonl"), None)


class Window(driving.Window):
    """One interactive process. `id` is its session; `follow` updates it after a switch."""

    def record(self):
        try:
            return json.loads((self.client.root / f"sessions/{self.terminal.pid}.json").read_text())
        except (OSError, ValueError):
            return {}

    def follow(self):
        until(lambda: self.record().get("sessionId", self.id) != self.id, explain=self.screen)
        self.id = self.record()["sessionId"]

    def submit(self, text):
        self.terminal.type(text)
        self.terminal.wait_for(f"❯\N{NO-BREAK SPACE}{text}")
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
