"""Reading a transcript that its client may have packed with zstd."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import BinaryIO

SUFFIX = ".zst"
_LIBRARY = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"


def on_disk(path: str) -> str:
    """The file that holds the transcript now. While both exist, the plain one counts."""
    plain = path.removesuffix(SUFFIX)
    return plain if os.path.exists(plain) or not os.path.exists(plain + SUFFIX) else plain + SUFFIX


@contextmanager
def opened(path: str, buffer_bytes: int = -1) -> Iterator[BinaryIO]:
    """The plain bytes, for reading forwards. Raises OSError, for damage too."""
    with open(path, "rb", buffering=buffer_bytes) as file:
        if not path.endswith(SUFFIX):
            yield file
            return
        zstd = import_module(_LIBRARY)
        try:
            with zstd.open(file) as plain:
                yield plain
        except (zstd.ZstdError, EOFError) as error:
            raise OSError(f"it cannot be unpacked: {error}") from None


@contextmanager
def unpacked(path: str) -> Iterator[str]:
    """The path of a file with the plain bytes, for readers that jump about. Raises OSError."""
    if not path.endswith(SUFFIX):
        yield path
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="peerpost-") as folder:
        copy = os.path.join(folder, "transcript")
        with opened(path) as source, open(copy, "wb") as target:
            shutil.copyfileobj(source, target)
        yield copy
