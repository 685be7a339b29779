"""`peerpost config`."""

import pytest

from tests.rig import fixtures

SAVED = """# my settings
history_days = 30  # a month is enough

# where else to look
[roots]
claude-code = ["~/work-claude"]  # the office account
"""


@pytest.fixture
def path(home):
    home.json("who")
    file = home.state / "config.toml"
    file.write_text(SAVED)
    return file


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_change_keeps_comments_encoding_and_line_ends(home, path, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    path.write_bytes(saved(SAVED))
    assert home.text("config", "history_days", 7) == "history_days = 7\n"
    assert path.read_bytes() == saved(SAVED.replace("30", "7"))


def test_a_new_key_goes_outside_the_tables_and_takes_effect(home, path):
    fixtures.stopped(home, "parked")
    home.text("config", "if_stopped", "refuse")
    shown = home.json("config")
    assert (shown["settings"]["if_stopped"], shown["problems"]) == ("refuse", [])
    assert all(line in path.read_text() for line in SAVED.splitlines())
    assert "# where else to look\n[roots]" in path.read_text()
    assert home.refusal("send", "parked", "hi")["code"] == "stopped"
    home.text("config", "if_stopped", "--unset")
    assert home.json("send", "parked", "hi")["deliveries"][0]["state"] == "queued"
    assert path.read_text() == SAVED


def test_folders_are_stored_so_that_every_process_reads_them_alike(home):
    def stored(key, value):
        return home.json("config", key, value)["settings"][key.partition(".")[0]]

    assert stored("isolated_repos", "2024") == [f"{home.project}/2024"]
    assert stored("isolated_repos", '["..", "~/x", "*"]') == [str(home.base), "~/x", "*"]
    assert stored("roots.claude-code", "a b") == {"claude-code": [f"{home.project}/a b"]}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["history_day", "3"], "The keys are"),
        (["history_days", "0"], "a whole number"),
        (["history_days", "3\nsearch = false"], "a whole number"),
        (["if_stopped", "maybe"], '"queue" or "refuse"'),
        (["isolated_repos", "[1"], "a list of"),
        (["isolated_repos", "\udcff"], "not UTF-8"),
        (["roots.claud", "x"], "roots.claude-code"),
        (["if_stopped.x", "--unset"], "there is no key"),
        (["nothing"], "The keys are"),
    ],
)
def test_a_bad_change_is_explained_and_changes_nothing(home, path, arguments, said):
    assert said in home.text("config", *arguments, status=2)
    assert path.read_text() == SAVED


def test_a_broken_file_is_shown_with_its_line_and_left_untouched(home, path):
    path.write_text(f"search = tru\n{SAVED}")
    shown = home.json("config")
    assert (shown["settings"]["history_days"], shown["problems"][0]["message"][:6]) == (
        30,
        "line 1",
    )
    assert "left untouched" in home.text("config", "history_days", 7, status=1)
    assert path.read_text() == f"search = tru\n{SAVED}"


def test_a_misspelt_key_can_be_taken_out(home, path):
    path.write_text(f"serach = true\n{SAVED}")
    assert home.json("config", "serach", "--unset")["problems"] == []
