"""The real clients, at pinned versions, in the project's cache. Run this module to install them.

Each file in `clients/` names its npm packages in `PACKAGES`, and in `PROGRAMS` what they need from
conda-forge. Without micromamba, Node comes from npm's copy of it.
"""

import importlib
import pkgutil
import platform
import shutil
import subprocess
from pathlib import Path

from tests.rig import clients

CACHE = Path(__file__).parents[2] / ".cache" / "clients"


def _folder(packages):
    return CACHE / packages[0].replace("/", "-").replace("@", "-").strip("-")


def installed(packages, pattern):
    """The file under the packages' node_modules that matches the glob."""
    found = sorted((_folder(packages) / "node_modules").glob(pattern))
    assert found, f"{packages[0]} is not installed: run scripts/test"
    return found[0]


def install(packages):
    folder = _folder(packages)
    if folder.exists():
        return
    partial = folder.with_name(folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    # Without scripts, no client code runs outside the tests' namespaces.
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
    subprocess.run(["npm", "install", "--prefix", partial, *flags, *packages], check=True)
    partial.rename(folder)


def install_program(pin):
    folder = CACHE / pin.replace("=", "-")
    if (folder / "bin").exists():
        return
    if not shutil.which("micromamba"):
        _install_from_npm(pin, folder)
        return
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "-qy", "--prefix", folder, *channel, pin], check=True)


def _install_from_npm(pin, folder):
    name, _, version = pin.partition("=")
    assert name == "nodejs", f"{pin} comes only from conda-forge: install micromamba"
    package = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
    install(packages := [f"{package}@{version}"])
    folder.symlink_to(installed(packages, package).relative_to(CACHE))


if __name__ == "__main__":
    for module in pkgutil.iter_modules(clients.__path__):
        driver = importlib.import_module(f"{clients.__name__}.{module.name}")
        install(driver.PACKAGES)
        for program in getattr(driver, "PROGRAMS", []):
            install_program(program)
