"""A real pi session whose transcript or record cannot be believed."""

import json

from tests.rig.scripts import listed, notes, send
from tests.rig.waiting import until


def test_a_later_transcript_format_gives_a_warning_and_no_receipt(pi, window, home):
    path = pi.transcript(window.id)
    path.write_text(path.read_text().replace('"version":3', '"version":4', 1))
    message = send(home, "worker", "in a new format")
    window.got("in a new format")
    until(lambda: "proof-unavailable" in notes(home.delivery(message)))
    assert home.delivery(message)["state"] == "offered"
    assert window.turn("and now").text.count("in a new format") == 1
    (problem,) = home.json("who")["problems"]
    assert (problem["source"], "not understood" in problem["message"]) == (str(path), True)


def test_a_record_of_a_later_peerpost_makes_its_session_unknown(window, home):
    until(lambda: listed(home, window.id)["activity"] == "idle")
    (path,) = (home.state / "pi").glob("*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    roster = home.json("who")
    assert [row["state"] for row in roster["sessions"]] == ["unknown"]
    assert "another version of peerpost" in roster["problems"][0]["message"]


def test_a_record_whose_pid_was_recycled_reads_stopped(window, home):
    (path,) = (home.state / "pi").glob("*.json")
    record = json.loads(path.read_text())
    window.kill()
    boot, space, _, stamp = record["process"].split("/")
    path.write_text(json.dumps(record | {"process": f"{boot}/{space}/1/{stamp}"}))
    assert listed(home, window.id, "--all")["state"] == "stopped"
