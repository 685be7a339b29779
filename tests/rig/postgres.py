"""A throwaway PostgreSQL server on loopback, from the system's own package."""

import itertools
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from tests.rig.home import Home
from tests.rig.waiting import until


def free_port():
    """One below the range that the system hands out, so that it is still free after a restart."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


# pytest's workers share the network, so each has a range of its own.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.count(10_000 + _worker % 20 * 1000)


def _program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = debian[-1] if debian else shutil.which(name)
    assert found, f"{name} is not installed: apt-get install postgresql"
    return found


class Postgres:
    def __init__(self):
        self._home = Home()
        self._data, self.port = self._home.base / "data", free_port()
        self._numbers = itertools.count()
        self._run("initdb", "-D", self._data, "-U", "hub", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def url(self, database):
        return f"postgresql://hub@127.0.0.1:{self.port}/{database}"

    def start(self):
        settings = ("listen_addresses=127.0.0.1", "unix_socket_directories=", f"port={self.port}")
        log = self._home.base / "log"
        with log.open("ab") as file:
            self._server = self._home.spawn(
                _program("postgres"), "-D", self._data, *(f"-c{s}" for s in settings), stderr=file
            )
        until(self._answers, explain=log.read_text)

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
        return False

    def kill(self):
        """kill -9 of the server and all that it started."""
        server = psutil.Process(self._server.pid)
        server.suspend()
        children = server.children()
        for process in (server, *children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._server.wait()
        until(lambda: not any(child.is_running() for child in children))

    def new_database(self):
        name = f"hub{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def dump(self, url, path):
        self._run("pg_dump", "--format=custom", "--file", path, url)

    def restore(self, path, url):
        flags = ("--clean", "--if-exists", "--single-transaction")
        self._run("pg_restore", *flags, "--dbname", url, path)

    def _run(self, name, *arguments):
        done = subprocess.run(
            [_program(name), *arguments],
            env=self._home.env,
            cwd=self._home.base,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr

    def close(self):
        self._server.send_signal(3)  # SIGQUIT: at once, but giving back its shared memory
        self._server.wait()
        self._home.close()
