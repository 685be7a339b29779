"""`install`, `uninstall` and `doctor` for Goose."""

import re
import shutil

import pytest

from tests.rig.model import Call
from tests.rig.scripts import listed, seen, send


@pytest.fixture
def plugin(home):
    return home.path / ".agents/plugins/peerpost"


def files_in(folder):
    return {
        p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and ".peerpost" not in p.parts
    }


def faults(home, **options):
    checks = home.json("doctor", status=1, **options)["checks"]
    return {
        each["subject"]: f"{each['message']} {each['remedy']}" for each in checks if not each["ok"]
    }


def test_only_our_three_files_come_and_go(bare_goose, home, plugin):
    neighbour = plugin.with_name("other") / "plugin.json"
    neighbour.parent.mkdir(parents=True)
    neighbour.write_text("{}")
    before = files_in(home.path)
    assert str(plugin) in home.text("install", "goose", "--dry-run")
    assert files_in(home.path) == before

    printed = home.text("install")
    assert "cannot be woken" in printed
    assert "peerpost approve ID --always" in printed
    assert "consent" not in printed
    after = files_in(home.path)
    added = sorted(str(path.relative_to(plugin)) for path in after.keys() - before.keys())
    assert added == [".mcp.json", "hooks/hooks.json", "plugin.json"]
    assert str(plugin) not in home.text("install", "goose")
    assert str(plugin) in home.text("uninstall", "goose", "--dry-run")
    assert files_in(home.path) == after

    home.text("uninstall", "goose")
    assert files_in(home.path) == before
    assert not plugin.exists()


def test_uninstall_keeps_what_the_person_put_in_our_folder(goose, home, plugin):
    (plugin / "notes.txt").write_text("mine")
    goose.run("run", "-t", "hello")
    (outcome,) = home.json("uninstall", "goose")["clients"]
    assert [left["path"] for left in outcome["left"]] == [f"{plugin}/notes.txt", str(goose.config)]
    assert [path.name for path in plugin.iterdir()] == ["notes.txt"]


def test_after_uninstall_a_new_session_has_none_of_it(goose, home):
    home.text("uninstall", "goose")
    window = goose.start()
    assert "peerpost" not in str(window.turn("hello").body).replace(str(goose.binary), "")
    assert listed(home, window.address)["reach"] == "none"


def test_a_read_only_folder_gets_a_copy_by_hand(bare_goose, home, plugin):
    plugin.parent.mkdir(parents=True)
    plugin.parent.chmod(0o500)
    said = home.text("install", "goose", status=1)
    assert f"{plugin} was left untouched" in said
    plugin.parent.chmod(0o700)
    shutil.copytree(re.search(r"a copy of (\S+)", said)[1], plugin)
    plugin.chmod(0o500)
    assert "already set up" in home.text("install", "goose")
    assert f"left: {plugin}/plugin.json" in home.text("uninstall", "goose", status=1)
    assert len(files_in(plugin)) == 3
    plugin.chmod(0o700)


def test_a_state_folder_with_spaces_and_shell_words_works(bare_goose, home, model):
    home.state = home.base / "it's a $(touch oops) `dir`"
    home.env["PEERPOST_HOME"] = str(home.state)
    bare_goose.install()
    window = bare_goose.start("--name", "api", env={"PEERPOST_HOME": ""})
    model.on("hello", Call("whoami"))
    window.turn("hello")
    assert "api." in window.requests()[-1].fresh
    message = send(home, "api", "through the quotes")
    window.submit("go")
    seen(home, message)
    assert not (home.project / "oops").exists()


def test_goose_path_root_moves_the_plugin_and_the_records(bare_goose, home, plugin):
    home.env["GOOSE_PATH_ROOT"] = str(home.folder("portable"))
    bare_goose.install()
    assert not plugin.exists()
    bare_goose.run("run", "--name", "api", "-t", "hello")
    del home.env["GOOSE_PATH_ROOT"]
    message = send(home, "api", "found again")
    bare_goose.env["GOOSE_PATH_ROOT"] = str(home.base / "portable")
    bare_goose.run("run", "--resume", "--name", "api", "-t", "go")
    seen(home, message)


def test_a_store_that_cannot_be_opened_blocks_no_turn(goose, home):
    shutil.rmtree(home.state)
    home.state.write_text("in the way")
    window = goose.start()
    window.turn("hello")
    assert len(window.requests()) == 1
    home.state.unlink()


def test_doctor_names_each_fault_with_its_remedy(goose, home, plugin):
    goose.run("run", "-t", "hello")
    printed = home.text("doctor")
    assert "Goose 1.52.0" in printed
    assert "has format 16" in printed

    (plugin / "hooks/hooks.json").write_text("{}")
    assert "peerpost install" in faults(home)["goose plugin"]
    goose.install()

    config = goose.config.read_text()
    goose.config.write_text(
        config.replace(f"{plugin}:\n    enabled: true", f"{plugin}:\n    enabled: false")
    )
    assert "disables it" in faults(home)["goose plugin"]
    assert "disables it" in home.text("install", "goose", status=1)
    goose.config.write_text(config)

    (home.bin / "goose").unlink()
    (home.bin / "goose").write_text("#!/bin/sh\necho ' 1.9.3'\n")
    (home.bin / "goose").chmod(0o700)
    assert "Upgrade Goose" in faults(home)["goose version"]
