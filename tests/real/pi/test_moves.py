"""pi's commands that rewind, copy and import a session."""

import shutil

from tests.rig.scripts import listed, own_command, seen, send
from tests.rig.waiting import until


def test_a_session_that_was_imported_goes_on_in_the_imported_file(pi, window, home):
    first, exported = window.id, home.base / "exported.jsonl"
    window.submit(f"/export {exported}")
    until(exported.exists)
    window.restart_with("/new")
    waiting = send(home, "worker", "welcome back")
    window.submit(f"/import {exported}")
    window.terminal.wait_for("Replace current session")
    window.terminal.press("Enter")
    assert seen(home, waiting)["to"]["id"] == first
    window.quit()

    imported = str(pi.transcript(first).with_name(exported.name))
    for _ in range(2):  # the first look still finds the extension's record
        assert imported in own_command(home, listed(home, first, "--all")["why"])
    shutil.rmtree(home.state)
    assert imported in own_command(home, listed(home, first, "--all")["why"])


def test_a_session_that_was_opened_in_a_copy_goes_on_there(pi, window, home):
    window.quit()
    copy = shutil.copy(pi.transcript(window.id), home.base / "copy.jsonl")
    again = pi.resume(copy)
    again.turn("in the copy")
    again.quit()
    for _ in range(2):
        assert str(copy) in own_command(home, listed(home, window.id, "--all")["why"])
