"""A real Codex session whose rollout cannot be understood."""

from tests.integration.clients.test_codex_proof import write
from tests.rig.model import Say, Stall
from tests.rig.scripts import notes, send
from tests.rig.waiting import until


def test_a_rollout_of_an_unknown_format_gives_a_warning_and_no_receipt(codex, home, model):
    window, stall = codex.start(), Stall(then=Say())
    window.turn("good morning")
    # Codex writes on to the file that it has open, and peerpost finds another in its place.
    path = codex.transcript(window.id)
    path.unlink()
    write(path, [{"kind": "wholly new"}])
    model.on("rotate the key", stall)
    first = send(home, window.id, "rotate the key")
    until(stall.reached.is_set, explain=window.screen)
    write(path, [{"kind": "wholly new"}])
    stall.release.set()

    until(lambda: "proof-unavailable" in notes(home.delivery(first)))
    assert [each["source"] for each in home.json("who")["problems"]] == [str(path)]
    send(home, window.id, "and restart it")
    assert window.got("and restart it").text.count("rotate the key") == 1
    assert home.delivery(first)["state"] == "offered"
