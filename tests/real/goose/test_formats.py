"""Records that are not understood give a warning and less service, and never a false receipt."""

import json

import pytest

from tests.rig.scripts import listed, notes, seen, send

# Goose reads its own rows back, so each change must leave them valid for it.
_CHANGES = {
    "responses name no model": "metadata_json = json_remove(metadata_json, '$.inference')",
    "rows have no metadata": "metadata_json = NULL",
}


def problems(home):
    return [f"{each['source']}: {each['message']}" for each in home.json("who")["problems"]]


@pytest.mark.parametrize("change", _CHANGES.values(), ids=_CHANGES)
def test_rows_of_another_shape_give_no_receipt_and_no_repeat(goose, home, change):
    window = goose.start("--name", "api")
    goose.sql(
        "CREATE TRIGGER reshape AFTER INSERT ON messages "
        f"BEGIN UPDATE messages SET {change} WHERE id = new.id; END"
    )
    window.turn("hello")
    message = send(home, "api", "into the unknown")
    window.turn("go")
    assert window.turn("more").text.count("into the unknown") == 1
    delivery = home.delivery(message)
    assert delivery["state"] == "offered"
    assert "proof-unavailable" in notes(delivery)


def test_a_newer_format_with_more_columns_is_served(goose, home):
    window = goose.start("--name", "api")
    window.turn("hello")
    goose.sql("ALTER TABLE sessions ADD colour; ALTER TABLE messages ADD colour")
    window.quit()
    message = send(home, "api", "still works")
    goose.resume(window.id).submit("go")
    seen(home, message)


def test_a_running_session_stays_listed_when_its_table_is_not_understood(goose, home):
    window = goose.start("--name", "api")
    window.turn("hello")
    address = window.address
    goose.sql("ALTER TABLE sessions RENAME created_at TO born_at")
    assert listed(home, address)["state"] == "running"
    (problem,) = problems(home)
    assert problem.startswith(str(goose.database))
    assert "not understood" in problem
    message = send(home, "api", "kept")
    assert home.delivery(message)["state"] == "queued"

    goose.sql("ALTER TABLE sessions RENAME born_at TO created_at")
    window.submit("go")
    seen(home, message)


def test_unknown_messages_leave_the_roster_whole_and_doctor_says_so(goose, home):
    goose.run("run", "--name", "api", "-t", "hello")
    goose.sql("ALTER TABLE messages RENAME content_json TO content")
    assert len(home.json("who", "--all")["sessions"]) == 1
    assert "cannot be read" in home.text("show", "api", status=1)
    assert "no such column: content_json" in home.text("doctor", status=1)


@pytest.mark.parametrize("damage", ["garbage", "empty", "folder", "forbidden"])
def test_a_damaged_database_is_a_problem_and_blocks_no_hook(goose, home, damage):
    goose.database.parent.mkdir(parents=True)
    if damage == "folder":
        goose.database.mkdir()
    else:
        goose.database.write_bytes(b"" if damage == "empty" else b"not SQLite" * 500)
        goose.database.chmod(0 if damage == "forbidden" else 0o600)
    (problem,) = problems(home)
    assert problem.startswith(f"{goose.database}: Goose's sessions cannot be read")
    done = home.run("hook", "goose", stdin=json.dumps({"event": "Stop", "session_id": "x"}))
    assert (done.returncode, done.stdout) == (0, "")


def test_odd_values_in_one_row_hide_no_other_session(goose, home):
    goose.run("run", "--name", "api", "-t", "hello")
    goose.sql(
        "INSERT INTO sessions (id, name, working_dir, created_at, updated_at) VALUES "
        "('20200101_1', CAST(x'ff00fe' AS TEXT), x'00', '2020-01-01T10:00:00+02:00', 7), "
        "('20200101_2', 'undated', '/', 'last week', NULL), "
        "('$(reboot)', 'odd id', '/', '2020-01-01 10:00:00', NULL)"
    )
    roster = home.json("who", "--all")
    ids = [each["id"] for each in roster["sessions"]]
    assert len(ids) == 2
    assert ids[1].startswith("20200101_1-080000-")
    (problem,) = roster["problems"]
    assert "2 sessions" in problem["message"]


def test_a_damaged_note_of_ours_is_written_anew(goose, home):
    window = goose.start("--name", "api")
    window.turn("hello")
    (note,) = (home.state / "goose").iterdir()
    note.write_text('{"id": 7, "process": "nonsense"')
    message = send(home, "api", "after the damage")
    window.submit("go")
    assert seen(home, message)["to"]["state"] == "running"
