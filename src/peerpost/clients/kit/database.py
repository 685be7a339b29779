"""Reading a client's SQLite file while the client writes to it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

import apsw

_LOCK_WAIT_MS = 1000


class Unreadable(OSError):
    """The file is damaged, locked, or in a format that is not understood."""


@contextmanager
def snapshot(path: str) -> Iterator[apsw.Connection]:
    """Open one consistent view of the file, read-only. Raises Unreadable."""
    if not os.path.isfile(path):
        raise Unreadable("it is not a file")
    try:
        with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as connection:
            connection.set_busy_timeout(_LOCK_WAIT_MS)
            connection.execute("BEGIN")
            yield connection
    except (apsw.Error, UnicodeError) as error:
        raise Unreadable(str(error)) from None
