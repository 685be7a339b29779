import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
WHEELS = ROOT / ".cache" / "wheels"


class Clone:
    """A copy of the project, on a machine that has no peerpost and only our wheels as its index."""

    def __init__(self, home):
        assert WHEELS.is_dir(), "the wheels are not fetched: run scripts/test"
        self.home, self.path = home, home.base / "my clone"
        self.path.mkdir()
        for folder in ("src", "scripts"):
            unwanted = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / folder, self.path / folder, ignore=unwanted)
        for file in ROOT.iterdir():
            if file.is_file() and file.name != ".git":
                shutil.copy(file, self.path)
        (home.bin / "peerpost").unlink()
        (home.bin / "python3").symlink_to(Path(sys.executable).resolve())
        home.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(WHEELS), "PIP_COMPILE": "0"}

    def run(self, *command, status=0, stdin="", env=None):
        done = subprocess.run(
            list(map(str, command)),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.home.project,
            env=self.home.env | (env or {}),
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def json(self, *command):
        return json.loads(self.run(*command, "--json"))

    def assert_passes_a_message(self, *peerpost):
        self.run(*peerpost, "--as", "bob", "whoami")
        sent = self.json(*peerpost, "--as", "ann", "send", "bob", "grüße")
        (got,) = self.json(*peerpost, "--as", "bob", "inbox")["messages"]
        assert (got["id"], got["body"]) == (sent["id"], "grüße")


@pytest.fixture
def clone(home):
    return Clone(home)
