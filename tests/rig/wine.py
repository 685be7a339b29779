"""tests/portable on Windows Python, in a new Wine prefix inside the tests' namespaces.

peerpost gets there by scripts/install, so it runs behind the launchers that a person's would.
"""

import select
import shutil
import subprocess
import sys
from pathlib import Path

from tests.rig import isolation
from tests.rig.home import Home

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache" / "windows"
# Windows names the profile folder after the user, so every path in the run has these characters.
USER = "Zoë O'Neil"
LOCALES = {"cp1252": "en_US.UTF-8", "cp932": "ja_JP.UTF-8"}
_INSTALLED = rf"C:\users\{USER}\.local\share\peerpost\venv\Scripts\python.exe"


def _as_windows_sees(path):
    return "Z:" + str(path).replace("/", "\\")


def _relay(process):
    """Until it ends, and not until the pipe does: what it leaves behind keeps that open."""
    while True:
        has_ended = process.poll() is not None
        is_ready = select.select([process.stdout], [], [], 0.1)[0]
        if printed := is_ready and process.stdout.read1(65536):
            sys.stdout.buffer.write(printed.replace(b"\r", b""))
            sys.stdout.flush()
        elif has_ended:
            return


class Wine:
    def __init__(self, home):
        # Wine takes the code page from the locale's name, so one locale can serve under each.
        locales = home.folder("locales")
        for name in LOCALES.values():
            (locales / name).symlink_to("/usr/lib/locale/C.utf8")
        self._env = home.env | {
            "USER": USER,
            "PATH": f"{Path(shutil.which('wine')).parent}:{home.env['PATH']}",
            "LOCPATH": str(locales),
            "WINEPREFIX": str(home.base / "wine"),
            "WINEPATH": _as_windows_sees(CACHE / "python/Library/usr/bin"),
            "WINEDEBUG": "-all",
            # Microsoft's C runtime, which comes with that Python: Wine's sets no errno for a lock.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": _as_windows_sees(CACHE / "wheels"),
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PYTHONIOENCODING": "utf-8",  # for pip's and pytest's reports; no test inherits it
            isolation.MARK: "1",
        }
        del self._env["TMPDIR"]
        self.code_page = "cp1252"

    def run(self, *command):
        # Under Wine, Python cannot start with a plain file as a standard stream: give it pipes.
        with subprocess.Popen(
            ["wine", *command],
            env=self._env | {"LANG": LOCALES[self.code_page]},
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            process.stdin.close()
            _relay(process)
        if process.returncode:
            sys.exit(f"Failed under Wine, in {self.code_page}: {' '.join(command)}")

    def install(self):
        self.run("winecfg", "-v", "win10")
        # Version 0.1.0 left a launcher that names an environment in AppData.
        user = Path(self._env["WINEPREFIX"], "drive_c", "users", USER)
        (user / ".local/bin").mkdir(parents=True)
        (user / ".local/bin/peerpost.exe").write_bytes(
            rb"#!C:\AppData\Local\peerpost\venv\Scripts\python.exe"
        )
        for _ in ("install", "upgrade"):
            self.run(_as_windows_sees(CACHE / "python/python.exe"), r"scripts\install")
        self.run(rf"C:\users\{USER}\.local\bin\peerpost.exe", "--version")
        assert not list(user.glob("AppData/*/peerpost")), "an app would keep that to itself"
        self.run(_INSTALLED, "-m", "pip", "install", "--quiet", "pytest", "pytest-timeout")

    def test(self, code_page, arguments):
        self.code_page = code_page
        print(f"Windows Python under Wine, in {code_page}", flush=True)
        self.run(_INSTALLED, "-c", f"import locale; assert locale.getencoding() == {code_page!r}")
        only_portable = ("-o", "testpaths=tests/portable", "-p", "no:cacheprovider")
        self.run(_INSTALLED, "-m", "pytest", *only_portable, *arguments)


def main(arguments):
    if not isolation.is_isolated():
        return isolation.run_isolated([sys.executable, "-m", "tests.rig.wine", *arguments])
    home = Home()
    try:
        wine = Wine(home)
        wine.install()
        for code_page in LOCALES:
            wine.test(code_page, arguments)
    finally:
        home.close()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
