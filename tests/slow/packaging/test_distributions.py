"""What is built from the project works with the project gone."""

import re
import shlex
import shutil
import sys

from peerpost.clients import PACKAGES


def files_in(package):
    found = (path for path in package.rglob("*") if path.is_file())
    return {path.relative_to(package) for path in found if "__pycache__" not in path.parts}


def assert_installs_whole(clone, requirement):
    environment = clone.home.base / "elsewhere"
    clone.run("python3", "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    clone.run(sys.executable, "-m", "pip", "--python", python, "install", requirement)
    source = files_in(clone.path / "src" / "peerpost")
    shutil.rmtree(clone.path)

    assert {".sql", ".js", ".typed"} <= {path.suffix for path in source}
    assert files_in(next(environment.glob("lib/*/site-packages/peerpost"))) == source
    peerpost = environment / "bin" / "peerpost"
    clone.assert_passes_a_message(peerpost)
    report = clone.json(peerpost, "install", *PACKAGES, "--self-check")
    assert [each["client"] for each in report["clients"] if each["changes"]] == list(PACKAGES)
    assert report["self_check"]
    # Help loads the module of every command, and the extra `hub` is not installed here.
    assert "Everyday:" in clone.run(peerpost, "--help")
    remedy = shlex.split(clone.run(peerpost, "hub", "serve", status=1).split("`")[1])
    assert remedy[:4] == [str(python), "-m", "pip", "install"]
    assert re.search(r"\.whl\[hub\]$| fastapi>=", " ".join(remedy))


def test_a_wheel_built_from_the_source_archive_installs_whole_and_passes_a_message(clone, home):
    built = home.folder("built")
    clone.run(sys.executable, "-m", "build", "--no-isolation", "--outdir", built, clone.path)
    (wheel,) = built.glob("peerpost-*-py3-none-any.whl")
    assert_installs_whole(clone, wheel)


def test_a_git_url_installs_whole_and_passes_a_message(clone):
    git = ("git", "-C", clone.path, "-c", "user.name=t", "-c", "user.email=t@example.com")
    clone.run(*git, "init")
    clone.run(*git, "add", ".")
    clone.run(*git, "commit", "-m", "All")
    assert_installs_whole(clone, f"git+{clone.path.as_uri()}")
