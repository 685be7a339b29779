"""Namespaces that keep the tests, and the clients that they start, off the rest of the machine.

Inside there is no network but loopback and no process but ours, and all of it ends with the run.
The user is not root there, so file modes bind and clients allow every permission mode.
"""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "PEERPOST_TESTS_ISOLATED"
HAS_NAMESPACES = sys.platform == "linux"
# The shell stays as pid 1 to reap orphans.
_ENTER = 'unshare --user --map-user=1000 --map-group=1000 "$@"; exit $?'
# What `ip link set lo up` does, for a machine without iproute2. 0x8914 is SIOCSIFFLAGS.
_LOOPBACK_UP = (
    "import fcntl, socket, struct; "
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)
_REFUSED = (
    "The tests need user namespaces, and this system refuses them. On Ubuntu, allow them with "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker, with --privileged."
)


def is_isolated():
    return MARK in os.environ


def run_isolated(command):
    if not HAS_NAMESPACES:
        sys.exit("The tests need Linux: they run real clients inside its namespaces.")
    namespaces = ["--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    if subprocess.call(["unshare", *namespaces, "true"]):
        sys.exit(_REFUSED)
    environment = {
        MARK: "1",
        "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin",
        "LANG": "C.UTF-8",
        "HOME": "/nonexistent",
        **{name: os.environ[name] for name in ("TERM", "CI") if name in os.environ},
    }
    # A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    enter = f"{shlex.join([sys.executable, '-I', '-c', _LOOPBACK_UP])} && {_ENTER}"
    return subprocess.call(
        ["unshare", *namespaces, "--kill-child", "bash", "-c", enter, "bash", *command],
        env=environment,
    )


def with_own_processes(command):
    """Within the isolation: the command, changed so that it sees only the processes it starts."""
    user = ["--user", "--map-user=1000", "--map-group=1000"]
    reaper = ["bash", "-c", '"$@"; exit $?', "bash"]
    return ["unshare", *user, "--pid", "--fork", "--mount-proc", "--kill-child", *reaper, *command]


def end_processes_in(folder):
    """Within the isolation: a client that outlived its test would be on the next test's roster."""
    for each in psutil.process_iter(["cwd"]):
        if each.pid != os.getpid() and Path(each.info["cwd"] or "/").is_relative_to(folder):
            with suppress(psutil.NoSuchProcess):
                each.kill()


if __name__ == "__main__":
    sys.exit(run_isolated(sys.argv[1:]))
