"""The commands that topics time."""

import compileall
import subprocess
import sys
from pathlib import Path

import psutil

import peerpost
from tests.rig.home import PEERPOST


def runner(home, *command):
    return lambda: subprocess.run(
        command, env=home.env, cwd=home.project, input=b"", stdout=subprocess.DEVNULL, check=True
    )


def bare_python(home):
    return runner(home, sys.executable, "-I", "-S", "-c", "pass")


def command(home, *arguments):
    # As pip does at install time.
    compileall.compile_dir(Path(peerpost.__file__).parent, quiet=1)
    return runner(home, PEERPOST, *arguments)


def step_hook(server):
    """What Claude Code calls after each round of tools."""
    payload = {
        "hook_event_name": "PostToolBatch",
        "session_id": server.session.id,
        "permission_mode": "default",
        "tool_calls": '[{"tool_name":"Bash","tool_input":{"command":"true"},"tool_response":""}]',
    }

    def call():
        assert server.call("hook", **payload) == "{}"

    return call


def courier_pid(server):
    """Of `rpc.courier`, whose own process is the shell that stands in for the client."""
    return psutil.Process(server.process.pid).children()[0].pid
