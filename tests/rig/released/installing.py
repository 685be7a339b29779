"""A released version of peerpost, taken from this repository's history."""

import io
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

COMMITS = {"0.1.0": "b805daf"}


def install(version, folder):
    """Gives its `peerpost` program, which borrows the tests' own dependencies.

    It has an interpreter of its own, since a link starts in a way that ignores PYTHONPATH.
    """
    command = ["git", "-C", Path(__file__).parents[3], "archive", COMMITS[version], "src"]
    archive = subprocess.run(command, capture_output=True, check=False)
    assert archive.returncode == 0, f"run `git fetch --unshallow`: {archive.stderr.decode()}"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    venv.create(folder / "venv", symlinks=True)
    packages = folder / "venv/lib/python{}.{}/site-packages".format(*sys.version_info)
    (packages / "released.pth").write_text(f"{folder}/src\n{sysconfig.get_path('purelib')}\n")
    program = folder / "venv/bin/peerpost"
    program.write_text(f'#!/bin/sh\nexec {folder}/venv/bin/python -m peerpost "$@"\n')
    program.chmod(0o755)
    return str(program)
