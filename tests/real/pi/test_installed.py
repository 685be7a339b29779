"""What an install leaves for the real pi to use."""

from tests.rig.scripts import seen, send


def test_a_state_folder_with_an_awkward_path_works(bare_pi, home):
    chosen = {"PEERPOST_HOME": str(home.base / 'my "state" \\ $& `é`')}
    home.text("install", "pi", env=chosen)
    window = bare_pi.start("--name", "worker")
    window.turn("good morning")
    home.env |= chosen
    seen(home, send(home, "worker", "hello there"))
    window.got("hello there")


def test_doctor_is_content_with_a_running_session(window, home):
    (home.bin / "pi").unlink()
    assert "ok    pi version: pi 1.10.0" in home.text("doctor")
