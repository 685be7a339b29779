"""The rig's forks are as good as new interpreters."""

import json
import subprocess
import sys

import psutil

from tests.rig import forking
from tests.rig.home import PEERPOST
from tests.rig.waiting import until

_PRINT_CONSTANTS = """
import json, runpy, sys
runpy.run_path(sys.argv[1])["preload"]("cli")
print(json.dumps({
    f"{module}.{name}": repr(value)
    for module in sys.modules if module.startswith("peerpost")
    for name, value in vars(sys.modules[module]).items()
    if isinstance(value, str | bytes | int | float)
}))
"""


def test_nothing_that_forks_share_depends_on_the_process_that_imported_it(home):
    """A pid, a token or a folder that a module noted on import would be the same in all forks."""
    command = sys.executable, "-c", _PRINT_CONSTANTS, forking.__file__
    children = [
        home.spawn(*command, env={"HOME": str(folder)}, cwd=folder, stdout=subprocess.PIPE)
        for folder in (home.path, home.folder("other"))
    ]
    first, second = (json.loads(child.communicate()[0]) for child in children)
    assert "peerpost.core.version.VERSION" in first
    assert first == second


def test_a_fork_answers_as_a_new_interpreter_does(home):
    home.text("--as", "bob", "whoami")
    for arguments in (["--as", "bob", "whoami"], ["send", "nobødy"], ["send", "bob"], ["nonsense"]):
        stdin = b"\xff" if arguments == ["send", "bob"] else "grüße".encode()
        outcomes = []
        for home.forks in (True, False):
            done = home.run(*arguments, stdin=stdin)
            outcomes.append((done.returncode, done.stdout, done.stderr))
        assert outcomes[0] == outcomes[1]


def test_a_fork_is_a_process_below_the_test_with_only_its_own_files(home):
    home.text("whoami", env={"PEERPOST_HOME": str(home.base / "elsewhere")})
    with (home.base / "log").open("wb") as log:
        fork = home.serve(PEERPOST, "inbox", "--wait", 600, log=log)
    until((home.state / "store.db").exists)  # so it kept no variable of the fork before it
    process = psutil.Process(fork.pid)
    assert process.parent().parent() == psutil.Process()
    assert (process.environ(), process.cwd()) == ({"LANG": "C.UTF-8"}, str(home.project))
    assert process.net_connections("unix") == []
    fork.kill()
    assert fork.wait() == -9
