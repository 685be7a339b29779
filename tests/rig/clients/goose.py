"""The real Goose, in a scratch home, talking to the scripted model."""

import re
from contextlib import closing

import apsw

from tests.rig import driving, pins
from tests.rig.model import Call
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

PACKAGES = ["@aaif/goose-binary-linux-x64@1.52.0"]
_OWN_ID = r"\d{8}_\d+"
_EMPTY_PROMPTS = ("> Enter to send", "> Interrupted, what should")


class Goose(driving.Driver):
    name = "goose"
    traits = driving.Traits(
        wakes=False, wakes_on_resume=False, wakes_after_escape=False, enters_mid_turn=False
    )

    def __init__(self, home, model, root=".local/share/goose"):
        super().__init__(home, model)
        self.binary = pins.installed(PACKAGES, "@aaif/*/bin/goose")
        (home.bin / "goose").symlink_to(self.binary)
        self.root = home.path / root
        self.database = self.root / "sessions/sessions.db"
        self.config = home.path / ".config/goose/config.yaml"
        self.config.parent.mkdir(parents=True)
        self.config.write_text("GOOSE_TELEMETRY_ENABLED: false\n")
        self.env = {} if root == ".local/share/goose" else {"XDG_DATA_HOME": str(self.root.parent)}
        home.env |= {
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "gpt-4o",
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_PROVIDER_SKIP_BACKOFF": "true",
            "OPENAI_HOST": model.url,
            "OPENAI_API_KEY": "dummy",
        }

    def start(self, *flags, cwd=None, env=None):
        terminal = Terminal(
            self.home,
            [self.binary, "session", *flags],
            env=self.home.env | self.env | (env or {}),
            cwd=cwd or self.home.project,
        )
        window = Window(self, terminal)
        self.windows.append(window)
        window.wait_idle()
        window.follow()
        return window

    def resume(self, session_id, *flags, **options):
        return self.start("--resume", "--session-id", session_id, *flags, **options)

    def fork(self, session_id):
        return self.resume(session_id, "--fork")

    def shell(self, command):
        return Call("shell", command=command)

    def delegate(self, prompt):
        return (Call("delegate", instructions=prompt),)

    def sql(self, statement, *values):
        with closing(apsw.Connection(str(self.database))) as connection:
            connection.set_busy_timeout(10_000)
            return connection.execute(statement, values).fetchall()

    def address_of(self, own_id):
        """peerpost's id for the session that has Goose's id now."""
        ((clock,),) = self.sql(
            "SELECT strftime('%H%M%S', created_at) FROM sessions WHERE id = ?", own_id
        )
        sessions = self.home.json("who", "--all")["sessions"]
        (found,) = [s["id"] for s in sessions if s["id"].startswith(f"{own_id}-{clock}-")]
        return found


class Window(driving.Window):
    _address = None

    @property
    def address(self):
        self._address = self._address or self.client.address_of(self.id)
        return self._address

    def follow(self):
        """Take the id that the screen announced last."""
        self.id, self._address = re.findall(_OWN_ID, self.screen())[-1], None

    def _last_line(self):
        return self.screen().rstrip().rpartition("\n")[2].rstrip()

    def submit(self, text):
        self.wait_idle()
        self.terminal.type(text)
        until(lambda: self._last_line().startswith(f"> {text}"), explain=self.screen)
        self.terminal.press("Enter")

    def wait_idle(self):
        until(lambda: self._last_line().startswith(_EMPTY_PROMPTS), explain=self.screen)

    def escape(self):
        """Goose's key for it is Ctrl-C."""
        self.terminal.press("C-c")

    def compact(self):
        self.submit("/compact")
        self.terminal.wait_for("Are you sure")
        self.terminal.press("Enter")
        self.terminal.wait_for("Compaction complete")
        self.wait_idle()

    def new(self):
        self.submit("/new")
        self.terminal.wait_for("Started a new session")
        self.wait_idle()
        self.follow()

    def quit(self):
        self.submit("/exit")
        self.wait_gone()


DRIVER = Goose
