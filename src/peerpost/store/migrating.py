"""Bringing a store up to this version's format: all of the way, or not at all."""

import os

import apsw

from peerpost.core.errors import EnvironmentFault

_FOLDER = os.path.join(os.path.dirname(__file__), "migrations")


def scripts() -> list[str]:
    """Script n makes format n."""
    return sorted(os.path.join(_FOLDER, name) for name in os.listdir(_FOLDER))


def format_of(connection: apsw.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").get)


def too_new(path: str, found: int, known: int) -> EnvironmentFault:
    return EnvironmentFault(
        "store-too-new",
        f"{path} has format {found}, and this peerpost knows formats up to {known}. If peerpost "
        "was upgraded while this session ran, restart the session; otherwise upgrade peerpost.",
    )


def migrate(connection: apsw.Connection, paths: list[str]) -> None:
    if (found := format_of(connection)) > len(paths):
        raise too_new(connection.filename, found, len(paths))
    if found == len(paths):
        return
    connection.execute("BEGIN IMMEDIATE")
    try:
        # Asked again under the lock: another process may have got here first.
        for number in range(format_of(connection), len(paths)):
            with open(paths[number], encoding="utf-8") as script:
                connection.execute(script.read()).fetchall()
            connection.execute(f"PRAGMA user_version = {number + 1}")
        connection.execute("COMMIT")
    except (apsw.SQLError, apsw.ConstraintError) as error:
        raise EnvironmentFault(
            "migration-failed",
            f"{connection.filename} could not be upgraded ({error}) and is unchanged. Go back to "
            "the peerpost version that wrote it, and report this.",
        ) from None
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
