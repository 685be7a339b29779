"""Which process has a thread loaded: that host holds a lock on a file for each."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from peerpost.clients.codex import daemon, threads
from peerpost.clients.codex.roots import lock_path
from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import option
from peerpost.clients.protocol import Surroundings
from peerpost.host import files, foreign_locks, processes

MEMO = "host"


class Host(NamedTuple):
    """The process that has a thread loaded, and what it told of the thread when first met."""

    process: str
    lock_stamp: str
    kind: str  # daemon, app-server, cli or headless
    loaded_at: float  # at the earliest
    cwd: str | None = None
    originator: str | None = None
    is_subagent: bool = False
    window_port: int | None = None
    closed_at: float | None = None  # when that window was first found closed
    has_other_window: bool = False
    is_traced: bool = False  # it is settled whether it goes on with another thread's conversation


def remembered(surroundings: Surroundings, root: str, thread_id: str) -> Host | None:
    """The thread's host from its memo, if that still holds. Finding a lock's holder is slow."""
    with suppress(OSError, TypeError):
        host = Host(**rows.parse(surroundings.memo(MEMO, thread_id) or ""))
        is_same_lock = host.lock_stamp == files.stamp(os.stat(lock_path(root, thread_id)))
        if is_same_lock and surroundings.life.of(host.process) == "running":
            return host
    return None


def last_hosts(surroundings: Surroundings) -> dict[str, Host]:
    """The last known host of each thread, loaded or not."""
    hosts = {}
    for thread_id, saved in surroundings.memos(MEMO).items():
        with suppress(TypeError):
            hosts[thread_id] = Host(**rows.parse(saved))
    return hosts


def last_host(surroundings: Surroundings, thread_id: str) -> Host | None:
    with suppress(TypeError):
        return Host(**rows.parse(surroundings.memo(MEMO, thread_id) or ""))
    return None


def memo(thread_id: str, host: Host) -> tuple[str, str, str]:
    return MEMO, thread_id, json.dumps(host._asdict())


def find_hosts(root: str, thread_ids: list[str]) -> dict[str, Host]:
    """Find the process that holds each thread's lock, where it can be seen from here."""
    pids = foreign_locks.holders([lock_path(root, id_) for id_ in thread_ids], "codex")
    hosts = {}
    for thread_id in thread_ids:
        path = lock_path(root, thread_id)
        with suppress(OSError, processes.Hidden):
            if process := processes.find(pids.get(path, 0)):
                lock, arguments = os.stat(path), processes.arguments(process.pid) or []
                loaded_at = max(lock.st_mtime, process.started_at)
                host = Host(process.key, files.stamp(lock), _kind(arguments), loaded_at)
                hosts[thread_id] = _with_details(root, thread_id, host, arguments)
    return hosts


def _kind(arguments: list[str]) -> str:
    if any(os.path.basename(each).endswith("app-server") for each in arguments):
        return "daemon" if {"unix://", "--managed-daemon"} & {*arguments} else "app-server"
    return "headless" if {"exec", "e", "review"} & {*arguments} else "cli"


def _with_details(root: str, thread_id: str, host: Host, arguments: list[str]) -> Host:
    """Add the thread's folder and origin, which before its first turn are saved nowhere."""
    if host.kind == "daemon":
        told = daemon.thread(root, thread_id)
        return host._replace(
            cwd=rows.text(told, "cwd"),
            originator=rows.text(told, "originator"),
            is_subagent=threads.is_subagent(rows.part(told, "source")),
            window_port=daemon.window_port(root, thread_id) if told else None,
        )
    if host.kind == "app-server" or not (
        folder := processes.folder(processes.pid_of(host.process))
    ):
        return host
    chosen = option(arguments, "-C", "--cd") or ""
    return host._replace(cwd=os.path.normpath(os.path.join(folder, chosen)))
