"""`peerpost top` in a real terminal, over a real session."""

from tests.rig.home import PEERPOST
from tests.rig.scripts import notes, reply_with
from tests.rig.teams import states, team
from tests.rig.terminal import Terminal
from tests.rig.waiting import until


def test_in_a_real_terminal_a_person_writes_to_a_session_and_approves_its_answer(
    claude, model, home
):
    (worker,) = team(claude, home, "worker")
    model.on("quad and raw", reply_with("it is green"), session=worker.id)
    home.text("policy", "hold", "--from", "worker")
    command = ["sh", "-c", f"{PEERPOST} top; echo ended with $?; sleep 600"]
    top = Terminal(home, command, env=home.env, cwd=home.project, columns=80, rows=24)
    try:
        top.wait_for("worker")
        # All at once, as from a paste: none of the letters may count as a command.
        top.press("w", "quad and raw", "C-s")
        worker.got("\nquad and raw\n")
        top.wait_for("1 held")
        top.press("/", "terminal", "Enter")
        top.wait_for("c copy")
        top.press("c")
        top.wait_for("Enter goes back")
        assert "\npeerpost approve --session terminal." in top.screen()
        top.press("Enter")
        top.wait_for("Filter")
        top.press("Escape")
        until(lambda: "Filter" not in top.screen())
        top.press("Tab", "Home")
        top.wait_for("a approve")
        top.press("a")
        top.wait_for("Approved")
        top.press("Enter")
        top.wait_for("collected")
        assert all(text in top.screen() for text in ("quad and raw", "seen", "it is green"))
        until(lambda: list(states(home).values()) == ["seen"] * 2)
        assert notes(home.delivery(next(iter(states(home)))[0])) == {}
        top.press("q")
        top.wait_for("Sessions")
        top.press("q")
        top.wait_for("ended with 0")
        assert "Sessions" not in top.screen()
    finally:
        top.close()
