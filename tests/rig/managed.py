"""An administrator's files in /etc, seen only by the programs that a test starts through here."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.rig.home import PEERPOST

_NEEDED = ("passwd", "group", "hosts", "nsswitch.conf", "machine-id", "ld.so.cache")
_ENTER = 'mount --bind "$0" /etc && exec unshare --user --map-user=1000 --map-group=1000 "$@"'


class Managed:
    def __init__(self, home):
        self._home, self._etc = home, home.folder("etc")
        for path in filter(Path.exists, (Path("/etc", name) for name in _NEEDED)):
            shutil.copy(path, self._etc)
        self._peerpost = self.program(PEERPOST)

    def write(self, name, content):
        path = self._etc / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def program(self, path):
        """A script that runs the program in a mount namespace of its own, with this /etc."""
        namespace = ["unshare", "--user", "--map-root-user", "--mount"]
        line = shlex.join([*namespace, "sh", "-c", _ENTER, str(self._etc), str(path)])
        script = self._home.folder("managed") / Path(path).name
        script.write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        script.chmod(0o700)
        return script

    def json(self, *arguments, status=0):
        done = subprocess.run(
            [self._peerpost, *arguments, "--json"],
            env=self._home.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)


def policy_faults(report):
    """What `doctor` says of policies, in the form in which `install` says it."""
    checks = (each for each in report["checks"] if each["subject"].endswith(" policy"))
    return [f"{each['message']}. {each['remedy']}" for each in checks]
