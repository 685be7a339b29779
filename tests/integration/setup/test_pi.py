"""`install`, `uninstall` and `doctor` for pi."""

import json
import re
import shutil

import pytest


@pytest.fixture
def root(home):
    path = home.path / ".pi/agent"
    (path / "extensions").mkdir(parents=True)
    (path / "extensions/theirs.js").write_text("export default () => {};")
    (path / "settings.json").write_text("{ not even JSON")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def faults(home):
    checks = json.loads(home.run("doctor", "--json").stdout)["checks"]
    return {c["subject"]: f"{c['message']} {c['remedy']}" for c in checks if not c["ok"]}


def test_one_file_is_added_once_and_only_it_is_removed(home, root):
    before, ours = contents(root), root / "extensions/peerpost.js"
    assert str(ours) in home.text("install", "--dry-run")
    assert contents(root) == before

    printed = home.text("install")
    assert "peerpost approve ID --always" in printed
    assert "consent" not in printed
    installed = contents(root)
    assert installed == before | {ours: installed[ours]}
    assert home.json("install", "pi")["clients"][0]["changes"] == []

    assert str(ours) in home.text("uninstall", "--dry-run")
    assert contents(root) == installed
    home.text("uninstall")
    assert contents(root) == before


def test_a_file_of_that_name_that_is_not_ours_is_left_alone(home, root):
    (root / "extensions/peerpost.js").write_text("// my own bridge")
    before = contents(root)
    assert "Move it away" in home.text("install", "pi", status=1)
    home.text("uninstall", "pi")
    assert contents(root) == before


def test_a_linked_extensions_folder_stays_a_link(home, root):
    kept = (root / "extensions").rename(home.base / "dotfiles")
    (root / "extensions").symlink_to(kept)
    home.text("install", "pi")
    assert (root / "extensions").is_symlink()
    assert (kept / "peerpost.js").is_file()


def test_a_read_only_folder_gets_a_copy_by_hand(home, root):
    (folder := root / "extensions").chmod(0o555)
    error = home.json("install", "pi", status=1)["error"]
    assert error["code"] == "read-only"
    folder.chmod(0o755)
    shutil.copy(re.search(r"a copy of (\S+)", error["message"])[1], folder)
    folder.chmod(0o555)
    assert "already set up" in home.text("install", "pi")
    folder.chmod(0o755)


def test_pis_variable_chooses_the_root(home):
    home.text("install", "pi", env={"PI_CODING_AGENT_DIR": "~/elsewhere"})
    assert (home.path / "elsewhere/extensions/peerpost.js").is_file()
    assert not (home.path / ".pi").exists()
    home.text("uninstall")
    assert not (home.path / "elsewhere").exists()


def test_doctor_names_each_fault_and_its_remedy(home, root):
    assert "peerpost install" in faults(home)["pi extension"]
    home.text("install")
    assert faults(home) == {}

    with (root / "extensions/peerpost.js").open("a") as file:
        file.write("// as an older peerpost wrote it")
    assert "another peerpost" in faults(home)["pi extension"]
    home.text("install")
    (root / "settings.json").write_text('{"extensions": ["-extensions/peerpost.js"]}')
    assert "turns it off" in faults(home)["pi extension"]
    assert "turns it off" in home.text("install", "pi", status=1)

    (home.bin / "pi").write_text("#!/bin/sh\necho 0.73.1")
    (home.bin / "pi").chmod(0o755)
    assert "Upgrade pi" in faults(home)["pi version"]
