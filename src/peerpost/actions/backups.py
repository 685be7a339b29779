"""Copying the store out and back while sessions run, and saving what a damaged one still holds."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import apsw

from peerpost.core.errors import EnvironmentFault, Refused, UsageError
from peerpost.core.text import one_line
from peerpost.host import doorbell, files
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers
from peerpost.store import copies, migrating, store_file
from peerpost.store.database import Store, damaged


class Copy(NamedTuple):
    path: str
    messages: int
    moved_aside: str | None = None  # where the store that was there before lies now


def backup(runtime: Runtime, given: str) -> Copy:
    """Write a sound copy. An earlier backup is replaced, and any other file is left alone."""
    callers.require_person(runtime, "Copying all mail")
    path = os.path.realpath(os.path.expanduser(given))
    is_live = path.startswith(os.path.realpath(runtime.store.path))
    if is_live or (os.path.lexists(path) and not copies.is_store(path)):
        raise Refused(
            "bad-path", f"{one_line(given)} exists and is no backup. Name another file for it."
        )
    connection = runtime.store.connection
    try:
        with _scratch(os.path.dirname(path)) as draft:
            copies.copy(connection, draft)
            with closing(apsw.Connection(draft)) as written:
                if fault := copies.fault_in(written):
                    raise damaged(runtime.store.path, fault)
                messages = copies.messages_in(written)
            os.replace(draft, path)
    except (apsw.CorruptError, apsw.NotADBError) as error:
        raise damaged(runtime.store.path, error) from None
    except (OSError, apsw.Error) as error:
        cause = f"{one_line(given)} cannot be written ({files.cause(error)})"
        raise UsageError("bad-file", f"{cause}. Name a file in a folder with room.") from None
    return Copy(path, messages)


def restore(runtime: Runtime, given: str) -> Copy:
    """Make the backup the store. The file itself is only read."""
    callers.require_person(runtime, "Restoring the store")
    path = os.path.expanduser(given)
    os.makedirs(runtime.folder, mode=0o700, exist_ok=True)
    with _scratch(runtime.folder) as draft:
        try:
            if not copies.is_store(path):
                raise ValueError("it is missing, or is no peerpost store")
            with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as source:
                if fault := copies.fault_in(source):
                    raise ValueError(f"it is damaged: {fault}")
                copies.copy(source, draft)
        except (ValueError, apsw.Error) as error:
            raise UsageError(
                "bad-file",
                f"{one_line(given)} cannot be restored ({error}), and nothing was changed. "
                "Name a file that `peerpost backup` wrote.",
            ) from None
        return _put_in_place(runtime, draft)


def repair(runtime: Runtime) -> Copy:
    """Replace a damaged store by all that can be read of it. A sound one is left as it is."""
    callers.require_person(runtime, "Repairing the store")
    if _is_sound(runtime.store):
        return Copy(runtime.store.path, copies.messages_in(runtime.store.connection))
    runtime.close()
    with _scratch(runtime.folder) as with_log, _scratch(runtime.folder) as without_log:
        # If a backup was copied over the store, the log is another file's, and is what harms it.
        kept = {
            draft: _recover(runtime.store.path, endings, draft)
            for draft, endings in ((with_log, ("", "-wal")), (without_log, ("",)))
        }
        return _put_in_place(runtime, max(kept, key=kept.__getitem__))


def _is_sound(store: Store) -> bool:
    try:
        return copies.fault_in(store.connection) is None
    except EnvironmentFault as fault:
        if fault.code not in ("store-damaged", "migration-failed"):
            raise
        return False


def _recover(path: str, endings: tuple[str, ...], draft: str) -> int:
    """Write what can be read of these files to `draft`, and count its messages."""
    for ending in endings:
        with suppress(FileNotFoundError):
            shutil.copyfile(path + ending, f"{draft}.broken{ending}")
    return copies.rebuild(f"{draft}.broken", draft)


def _put_in_place(runtime: Runtime, draft: str) -> Copy:
    store, ports = runtime.store, []
    aside = f"{store.path.removesuffix('.db')}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.db"
    with closing(apsw.Connection(draft)) as source:
        migrating.migrate(source, migrating.scripts())
        copies.forget_processes(source)
        had_store = runtime.has_store
        if had_store and _is_sound(store):
            ports = store.sessions.listener_ports()
        elif had_store:
            runtime.close()
            _move_aside(store.path, aside)
        try:
            copies.overwrite(store.connection, source, None if os.path.exists(aside) else aside)
        except apsw.Error as error:
            raise store.explained(error) from None
        messages = copies.messages_in(source)
    if not had_store:
        os.unlink(aside)
    runtime.close()
    doorbell.ring(ports)
    return Copy(store.path, messages, aside if had_store else None)


def _move_aside(path: str, aside: str) -> None:
    try:
        store_file.move_aside(path, aside)
    except OSError as error:
        raise EnvironmentFault(
            "store-locked",
            f"{path} cannot be moved aside ({files.cause(error)}). Close the sessions that have "
            "it open, and try again.",
        ) from None


@contextmanager
def _scratch(folder: str) -> Iterator[str]:
    """The path of an empty private file, in a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix=".peerpost-", dir=folder) as scratch:
        os.close(files.private(path := os.path.join(scratch, "draft.db"), os.O_CREAT))
        yield path
