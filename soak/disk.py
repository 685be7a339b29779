"""A file system of the soak's own, small enough to fill."""

import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

PLACE = Path("/dev/shm")
_BYTES, _STEP_BYTES = 2**29, 2**22
_MOUNT = (
    f"mount -t tmpfs -o size={_BYTES} soak {PLACE} && "
    'exec unshare --user --map-user=1000 --map-group=1000 "$@"'
)


def on_a_small_disk(command):
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _MOUNT, "sh", *command]


def move_state_there(home):
    assert f"soak {PLACE} " in Path("/proc/self/mounts").read_text(), "it is not the soak's own"
    (PLACE / "state").mkdir(mode=0o700)
    home.state.symlink_to(PLACE / "state")


@contextmanager
def full():
    filler = PLACE / "filler"
    with filler.open("wb") as file:
        while free := shutil.disk_usage(PLACE).free:
            with suppress(OSError):  # the store has grown meanwhile
                end = os.fstat(file.fileno()).st_size
                os.posix_fallocate(file.fileno(), end, min(free, _STEP_BYTES))
    try:
        yield
    finally:
        filler.unlink()
