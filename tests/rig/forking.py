"""Runs `peerpost` in a fork of an interpreter that has already imported it.

Imports are most of what a short command costs, and the tests run thousands. A fork is still a
process of its own, with the given environment, folder and pipes. Its parent is the server below, a
child of the test process. The server starts with an empty environment and runs no command itself,
so one test leaves nothing in it for the next.

A fork cannot show a fault of start-up, such as a missing import. A new interpreter does: the
portable tests, every MCP server and link, and whatever a real client runs all get one.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import re
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

_LOCALE = {"LANG": "C.UTF-8"}
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_REQUEST_BYTES = 100_000
_LOADED_ON_USE = {
    "cli": ("httpcore", "psutil", "rich.console", "rich.table"),
    "hub": ("psycopg", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"),
}
_servers = {}
_starting = threading.Lock()


def can_run(command, env):
    """Whether a fork would behave as a new interpreter does."""
    at_start = {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
    return at_start == _LOCALE and len(json.dumps([command, env])) < _REQUEST_BYTES / 2


class Fork:
    """A running command, with the methods of `subprocess.Popen` that the tests use."""

    stdin = stdout = stderr = returncode = None

    def __init__(self, command, env, cwd, streams):
        """`streams` are the descriptors of its standard input, output and error."""
        self.args = command
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        request = json.dumps([command, env, str(cwd)]).encode()
        with theirs:
            server = _server("hub" if "hub" in command else "cli")
            socket.send_fds(server, [request], [theirs.fileno(), *streams])
        self.pid = int(self._news.recv(20))

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            self._news.settimeout(timeout)
            try:
                self.returncode = int(self._news.recv(20))
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._news.close()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(command, *, input, cwd, env, timeout):
    """As `subprocess.run` with captured output: it waits until nobody holds the pipes."""
    (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
    fork = Fork(command, env, cwd, [stdin, stdout, stderr])
    for theirs in (stdin, stdout, stderr):
        os.close(theirs)
    threading.Thread(target=_feed, args=(feed, input), daemon=True).start()
    printed, waiting = {out: b"", err: b""}, [out, err]
    try:
        while waiting:
            if not (ready := _readable(waiting, timeout)):
                raise subprocess.TimeoutExpired(command, timeout, printed[out], printed[err])
            for pipe in ready:
                printed[pipe] += (chunk := os.read(pipe, 1 << 20))
                if not chunk:
                    waiting.remove(pipe)
        return subprocess.CompletedProcess(command, fork.wait(timeout), printed[out], printed[err])
    finally:
        fork.kill()
        os.close(out)
        os.close(err)


def _feed(pipe, data):
    with suppress(BrokenPipeError), open(pipe, "wb") as file:
        file.write(data)


def _readable(descriptors, timeout=None):
    poller = select.poll()
    for each in descriptors:
        poller.register(each, select.POLLIN)
    return [each for each, _ in poller.poll(timeout and timeout * 1000)]


def _server(kind):
    """The hub has a server of its own, since its libraries would make every other fork dearer."""
    with _starting:
        if kind not in _servers:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                command = [sys.executable, "-P", __file__, kind]
                _servers[kind] = ours, subprocess.Popen(command, stdin=theirs, env=_LOCALE, cwd="/")
        return _servers[kind][0]


def preload(kind):
    import peerpost

    wanted = r"hub\.\w+|cli\.(main|hub)" if kind == "hub" else r"(?!hub|tui|api|__|.*\.host$).*"
    for module in pkgutil.walk_packages(peerpost.__path__, "peerpost."):
        if re.fullmatch(rf"peerpost\.({wanted})", module.name):
            importlib.import_module(module.name)
    for name in _LOADED_ON_USE[kind]:
        importlib.import_module(name)
    # A hub draws a token for its process on import, so only its libraries can be shared.
    for name in [name for name in sys.modules if name.startswith("peerpost.hub")]:
        del sys.modules[name]
    vars(peerpost).pop("hub", None)
    gc.freeze()  # or each fork's collector would touch, and so copy, all of it


def _serve():
    """Returns only in a fork, with its request. The server ends with the test process."""
    requests, running = socket.socket(fileno=os.dup(0)), {}
    while True:
        for ready in _readable([requests.fileno(), *running]):
            if ready in running:
                pid, news = running.pop(ready)
                _tell(news, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os.close(news)
                os.close(ready)
                continue
            request, descriptors, *_ = socket.recv_fds(requests, _REQUEST_BYTES, 4)
            if not request:
                os._exit(0)
            news, *streams = descriptors
            if not (pid := os.fork()):
                requests.close()
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                return json.loads(request)
            for stream in streams:
                os.close(stream)
            running[os.pidfd_open(pid)] = pid, news
            _tell(news, pid)


def _tell(news, number):
    with suppress(ConnectionError):
        os.write(news, b"%d" % number)


def _end(status):
    """End as Python does, but for freeing each object, which costs more than most commands."""
    import apsw

    threading._shutdown()
    atexit._run_exitfuncs()
    for connection in apsw.connections():
        connection.close()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    from peerpost.__main__ import main

    preload(sys.argv[1])
    sys.argv, environment, folder = _serve()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    # The old ones still believe in the server's streams: that they can seek, say.
    sys.stdin = sys.__stdin__ = open(0, errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", errors="surrogateescape", closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    _end(main())
