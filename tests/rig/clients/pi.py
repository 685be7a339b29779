"""The real pi, in a scratch home, talking to the scripted model."""

import json
import shlex
import shutil

from tests.rig import driving, pins
from tests.rig.model import Call
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

PACKAGES = ["@earendil-works/pi-coding-agent@1.10.0"]
PROGRAMS = ["nodejs=22.22.3"]
_NODE_ON_PATH = shutil.which("node")

# pi tells nobody which session it has open, or whether it works, but its own extensions.
_PROBE = """
import { renameSync, writeFileSync } from "node:fs";

export default function (pi) {
  const path = `${process.env.TMPDIR}/pi-probe-${process.pid}`;
  const loadedAt = Date.now();
  const idleAfter = {
    session_start: true, before_agent_start: false, agent_start: false, agent_settled: true,
  };
  for (const [event, idle] of Object.entries(idleAfter)) {
    pi.on(event, (_, ctx) => {
      const id = ctx.sessionManager.getSessionId();
      writeFileSync(`${path}.new`, JSON.stringify({ id, idle, loadedAt }));
      renameSync(`${path}.new`, path);
    });
  }
}
"""


class Pi(driving.Driver):
    name = "pi"

    def __init__(self, home, model, root=".pi/agent"):
        super().__init__(home, model)
        self.root = home.path / root
        self.root.mkdir(parents=True, exist_ok=True)
        self.binary = home.bin / "pi"
        if not self.binary.exists():
            self.binary.symlink_to(pins.installed(PACKAGES, ".bin/pi").resolve())
            node = pins.CACHE / PROGRAMS[0].replace("=", "-") / "bin" / "node"
            (home.bin / "node").symlink_to(node if node.exists() else _NODE_ON_PATH)
        home.env |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        self.env = {} if root == ".pi/agent" else {"PI_CODING_AGENT_DIR": str(self.root)}
        provider = {
            "baseUrl": f"{model.url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy-key-for-the-scripted-model",
            "compat": {"sendSessionAffinityHeaders": True},
            "models": [{"id": "scripted", "contextWindow": 1_000_000}],
        }
        (self.root / "models.json").write_text(json.dumps({"providers": {"rig": provider}}))
        self.configure(
            defaultProvider="rig", defaultModel="scripted", compaction={"keepRecentTokens": 1}
        )
        self._probe = home.base / "probe.js"
        self._probe.write_text(_PROBE)

    def configure(self, **settings):
        path = self.root / "settings.json"
        before = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(before | settings))

    def start(self, *flags, cwd=None):
        terminal = Terminal(
            self.home,
            [self.binary, "-e", self._probe, *flags],
            env=self.home.env | self.env,
            cwd=cwd or self.home.project,
        )
        window = Window(self, terminal)
        self.windows.append(window)
        window.id = until(lambda: window.probe().get("id"), explain=terminal.screen)
        terminal.wait_for("scripted")
        return window

    def resume(self, session_id, *flags, **options):
        return self.start("--session", session_id, *flags, **options)

    def fork(self, session_id, *flags):
        return self.start("--fork", session_id, *flags)

    def shell(self, command):
        return Call("bash", command=command)

    def delegate(self, prompt):
        """pi has no subagents of its own; the extensions that add them run it like this."""
        return [self.shell(f"pi -p --no-session {shlex.quote(prompt)} </dev/null")]

    def transcript(self, session_id):
        return next(self.root.glob(f"sessions/*/*_{session_id}.jsonl"), None)


class Window(driving.Window):
    def probe(self):
        path = self.client.home.base / "tmp" / f"pi-probe-{self.terminal.pid}"
        return json.loads(path.read_text()) if path.exists() else {}

    def submit(self, text):
        shown_before = self.screen().count(text)
        self.terminal.type(text)
        until(lambda: self.screen().count(text) > shown_before, explain=self.screen)
        self.terminal.press("Enter")

    def restart_with(self, command):
        """Run a command that loads the extensions anew, and follow it to its session."""
        before = self.probe()["loadedAt"]
        self.submit(command)
        until(lambda: self.probe()["loadedAt"] != before, explain=self.screen)
        self.id = self.probe()["id"]

    def wait_idle(self):
        until(lambda: self.probe()["idle"], explain=self.screen)

    def wait_recorded(self, text):
        def recorded():
            path = self.client.transcript(self.id)
            return path and text in path.read_text(errors="replace")

        until(recorded, explain=self.screen)

    def compact(self):
        self.submit("/compact")
        self.wait_recorded('"type":"compaction"')

    def quit(self):
        self.submit("/quit")
        self.wait_gone()


DRIVER = Pi
