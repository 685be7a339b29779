"""Where peerpost keeps its state."""

import os
import sys
from collections.abc import Mapping

from peerpost.core.errors import EnvironmentFault

_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "9p", "afs", "ceph", "lustre"),
    *("glusterfs", "gpfs", "fuse.sshfs", "fuse.glusterfs", "fuse.rclone"),
}


def locate(chosen: str | None, environment: Mapping[str, str]) -> str:
    folder = chosen or environment.get("PEERPOST_HOME") or os.path.join("~", ".peerpost")
    return os.path.abspath(os.path.expanduser(folder))


def prepare(folder: str) -> None:
    real = os.path.realpath(folder)
    if kind := network_file_system(real, _mounts()):
        raise EnvironmentFault(
            "network-file-system",
            f"{folder} is on a network file system ({kind}), where SQLite's locks do not hold. "
            "Set PEERPOST_HOME to a folder on a local disk, then run `peerpost install`.",
        )
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except OSError as error:
        raise unwritable(folder, error.strerror) from None


def unwritable(path: str, cause: object) -> EnvironmentFault:
    return EnvironmentFault(
        "store-unwritable",
        f"peerpost cannot write to {path} ({cause}). Make it writable for this user. Inside a "
        "sandbox, use peerpost's MCP tools, or let the sandbox write there.",
    )


def network_file_system(path: str, mounts: list[tuple[str, str]]) -> str | None:
    if path.startswith("\\\\"):  # where Windows resolves a mapped drive to
        is_device = path[2:4] in ("?\\", ".\\") and path[4:8].upper() != "UNC\\"
        return None if is_device else "a Windows share"
    above = [m for m in mounts if (path + os.sep).startswith(m[0].rstrip(os.sep) + os.sep)]
    # Of two mounts at one place, the later covers the earlier.
    _, kind = max(reversed(above), key=lambda mount: len(mount[0]), default=("", ""))
    return kind if kind in _NETWORK_FILE_SYSTEMS else None


def _mounts() -> list[tuple[str, str]]:
    if sys.platform == "win32":
        return []
    if sys.platform != "linux":
        import psutil

        return [(part.mountpoint, part.fstype) for part in psutil.disk_partitions(all=True)]
    try:
        with open("/proc/self/mounts", "rb") as file:
            rows = [line.split(" ") for line in os.fsdecode(file.read()).split("\n")]
    except OSError:
        return []
    return [(row[1].replace("\\040", " "), row[2]) for row in rows if len(row) > 2]
