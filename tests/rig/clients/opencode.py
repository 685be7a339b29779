"""The real OpenCode, in a scratch home, talking to the scripted model."""

import json
import platform
import shutil

import apsw

from tests.rig import driving, pins
from tests.rig.model import Call
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

# The package `opencode-ai` only chooses among such packages, and would fetch two of 200 MB.
PACKAGES = [f"opencode-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}@1.19.5"]
ASKS = {"bash": "ask", "edit": "ask", "external_directory": "allow"}
_RIPGREP = shutil.which("rg")
_TURNED_OFF = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS CLAUDE_CODE FFF"

# A window tells nobody which session it shows, or whether that works, but its own plugins.
_PROBE = """
import { renameSync, writeFileSync } from "node:fs";

export default {
  id: "probe",
  async tui(api) {
    const path = `${process.env.TMPDIR}/opencode-probe-${process.pid}`;
    setInterval(() => {
      const { name, params } = api.route.current;
      const id = name === "session" ? params.sessionID : null;
      const idle = (api.state.session.status(id)?.type ?? "idle") === "idle";
      const isLoaded = api.state.ready && (!id || api.state.session.get(id));
      const ready = Boolean(isLoaded && api.renderer.currentFocusedRenderable);
      const facts = { id, idle, ready, at: Date.now() };
      writeFileSync(`${path}.new`, JSON.stringify(facts));
      renameSync(`${path}.new`, path);
    }, 100);
  },
};
"""


class OpenCode(driving.Driver):
    name = "opencode"

    def __init__(self, home, model, root=".local/share/opencode"):
        super().__init__(home, model)
        self.root, self.config = home.path / root, home.folder("home/.config/opencode")
        self.plugin = self.config / "plugins/peerpost.js"
        self.binary = home.bin / "opencode"
        if not self.binary.exists():
            self.binary.symlink_to(pins.installed(PACKAGES, "opencode-linux-*/bin/opencode"))
        if not (home.bin / "rg").exists():  # or it would try to download one
            (home.bin / "rg").symlink_to(_RIPGREP)
        is_usual = root == ".local/share/opencode"
        self.env = {} if is_usual else {"XDG_DATA_HOME": str(self.root.parent)}
        probe = home.folder("probe")
        (probe / "probe.js").write_text(_PROBE)
        (probe / "tui.json").write_text(json.dumps({"plugin": ["./probe.js"]}))
        (probe / "models.json").write_text("{}")
        home.env |= {f"OPENCODE_DISABLE_{each}": "1" for each in _TURNED_OFF.split()}
        home.env |= {
            "OPENCODE_TUI_CONFIG": str(probe / "tui.json"),
            "OPENCODE_MODELS_PATH": str(probe / "models.json"),  # its own list takes it 4 s to read
            "npm_config_registry": model.url,
        }
        # As after its first start with a network, or it would ask npm for that package.
        (self.config / "node_modules").mkdir(exist_ok=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (self.config / "package-lock.json").write_text(json.dumps(lock))
        state = home.folder("home/.local/state/opencode")
        (state / "kv.json").write_text(json.dumps({"animations_enabled": False}))
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy-key-for-the-scripted-model"},
            "models": {
                name: {"limit": {"context": 10**6, "output": 1000}}
                for name in ("scripted", "other")
            },
        }
        self.configure(
            provider={"rig": provider},
            model="rig/scripted",
            enabled_providers=["rig"],
            permission={"external_directory": "allow"},
            snapshot=False,
        )

    def configure(self, **settings):
        path = self.config / "opencode.json"
        before = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(before | settings))

    def start(self, *flags, cwd=None, env=None):
        """With no flags it has no session yet, and `id` is None until the first prompt."""
        terminal = Terminal(
            self.home,
            [self.binary, *flags],
            env=self.home.env | self.env | (env or {}),
            cwd=cwd or self.home.project,
        )
        window = Window(self, terminal)
        self.windows.append(window)
        until(lambda: window.probe().get("ready"), explain=terminal.screen)
        terminal.wait_for("commands")
        return window

    def resume(self, session_id, *flags, **options):
        window = self.start("--session", session_id, *flags, **options)
        window.follow()
        return window

    def fork(self, session_id, *flags):
        return self.resume(session_id, "--fork", *flags)

    def shell(self, command):
        return Call("bash", command=command, description="a command")

    def delegate(self, prompt):
        return [Call("task", description="a side job", prompt=prompt, subagent_type="general")]

    def sql(self, statement, *values):
        database = apsw.Connection(str(self.root / "opencode.db"))
        database.set_busy_timeout(10_000)
        try:
            return database.execute(statement, values).fetchall()
        finally:
            database.close()


class Window(driving.Window):
    @property
    def address(self):
        return self.id.lower()

    def probe(self):
        path = self.client.home.base / "tmp" / f"opencode-probe-{self.terminal.pid}"
        return json.loads(path.read_text()) if path.exists() else {}

    def follow(self):
        """Wait until the window shows another session than it did, and take that one's id."""
        until(
            lambda: (now := self.probe()).get("ready") and now["id"] not in (None, self.id),
            explain=self.screen,
        )
        self.id = self.probe()["id"]

    def submit(self, text):
        is_first = not self.probe()["id"] and not text.startswith("/")
        shown_before = self.screen().count(text)
        self.terminal.type(text)
        until(lambda: self.screen().count(text) > shown_before, explain=self.screen)
        self.terminal.press("Enter")
        if is_first:
            self.follow()

    def turn(self, text):
        if self.probe()["id"]:
            return super().turn(text)
        self.submit(text)
        request = self.got(text)
        self.wait_idle()
        return request

    def wait_idle(self):
        began = self.probe()["at"]
        until(lambda: (now := self.probe())["idle"] and now["at"] > began, explain=self.screen)

    def leave(self):
        """Go to the first screen, where the next prompt begins another session."""
        self.submit("/new")
        until(lambda: (now := self.probe())["ready"] and not now["id"], explain=self.screen)
        self.id = None

    def choose(self, heading, text):
        """Type into the dialog that has this heading, and confirm."""
        self.terminal.wait_for(heading)
        self.terminal.press("C-u")
        shown_before = self.screen().count(text)
        self.terminal.type(text)
        until(lambda: self.screen().count(text) > shown_before, explain=self.screen)
        self.terminal.press("Enter")
        until(lambda: heading not in self.screen(), explain=self.screen)

    def escape(self):
        self.terminal.press("Escape")
        self.terminal.wait_for("again to interrupt")
        self.terminal.press("Escape")

    def command(self, title):
        """Run a command from the palette."""
        self.terminal.press("C-p")
        self.choose("Commands", title)

    def compact(self):
        self.submit("/compact")
        self.terminal.wait_for("Compaction")
        summaries = "SELECT 1 FROM message WHERE session_id = ? AND data ->> 'summary' = 1"
        until(lambda: self.client.sql(summaries, self.id), explain=self.screen)
        self.wait_idle()

    def quit(self):
        self.submit("/exit")
        self.wait_gone()


DRIVER = OpenCode
