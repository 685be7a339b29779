"""`peerpost config`, and the file that it keeps."""

import pytest

from peerpost.core import limits, settings
from peerpost.runtime.settings_file import SettingsFile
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
        90,
        "line 1",
    )
    assert "left untouched" in home.text("config", "history_days", 7, status=1)
    assert path.read_text() == f"search = tru\n{SAVED}"


def test_a_misspelt_key_can_be_taken_out(home, path):
    path.write_text(f"serach = true\n{SAVED}")
    assert home.json("config", "serach", "--unset")["problems"] == []


def test_a_lone_string_reads_as_a_list():
    lists = ("isolated_repos", "open_repos", "search_exclude", "roots.pi")
    found = settings.parse("".join(f'{key} = "~/a"\n' for key in lists))
    assert (found.isolated_repos, found.open_repos, found.search_exclude) == (["~/a"],) * 3
    assert (found.roots, found.faults) == ({"pi": ["~/a"]}, [])


FOLDER_GUARDS = ("isolated_repos", "search_exclude")
DOUBTS = {
    "isolated_repos = true": ["isolated_repos"],
    'isolated_repos = ["/a", 7]': ["isolated_repos"],
    'isolated_repos = "~/a, ~/b"': ["isolated_repos"],
    'isolated_repos = ["~/clients/*"]': ["isolated_repos"],
    'isolated_repos = ["$HOME/a"]': ["isolated_repos"],
    r'isolated_repos = ["C:\temp"]': ["isolated_repos"],
    'Isolated-Repos = ["/a"]': ["isolated_repos"],
    'roots.isolated_repos = ["/a"]': ["isolated_repos"],
    'privacy = {search_exclude = ["/a"]}': ["search_exclude"],
    "search.enabled = false": ["search"],
    'search = "no"': ["search"],
    "serach = false": ["search"],
    'open_repo = ["/a"]': ["open_repos"],
    'bypass = "hold"': ["bypass_mail"],
    'secret = ["~/a"]': FOLDER_GUARDS,
    "isolated_repos = [/a]": settings.GUARDS,
    "histroy_days = 3": [],
    'root = {pi = "~/a"}': [],
    'colour = "blue"': [],
    "wakes_per_minute = 0": [],
}


@pytest.mark.parametrize(("line", "guards"), DOUBTS.items())
def test_a_fault_puts_in_doubt_the_guards_that_it_may_concern(line, guards):
    found = settings.parse(f"# mine\n{line}\n")
    (fault,) = found.faults
    assert fault.startswith("line 2: ")
    assert found.doubts == dict.fromkeys(guards, fault)


def test_a_guard_that_was_added_below_a_table_is_noticed():
    found = settings.parse(SAVED + 'isolated_repos = ["~/acme"]\n')
    assert found.doubts["isolated_repos"].startswith("line 7: 'isolated_repos' is inside [roots]")


def test_a_guard_in_doubt_allows_nothing():
    found = settings.parse(
        'bypass_mail = "accept"\nopen_repos = "*"\nbypas_mail = 1\nopen_repo = 1'
    )
    assert (found.bypass_mail, found.open_repos) == ("hold", ())


ACCIDENTS = {
    "Permission denied": lambda path: path.chmod(0),
    "over the limit": lambda path: path.write_text("#" * (limits.SETTINGS_BYTES + 1)),
    "No such file": lambda path: (path.unlink(), path.symlink_to("dotfiles/moved.toml")),
    "not a file": lambda path: (path.unlink(), path.mkdir()),
    "line 2: not UTF-8": lambda path: path.write_bytes("\n# café".encode("cp1252")),
}


@pytest.mark.parametrize("cause", ACCIDENTS)
def test_a_file_that_cannot_be_read_puts_every_guard_in_doubt(home, cause):
    file = SettingsFile(str(path := home.base / "config.toml"))
    assert not file.current().doubts
    path.write_text(SAVED)
    assert (file.current().history_days, file.current().doubts) == (30, {})
    ACCIDENTS[cause](path)
    assert all(cause in file.current().doubts[guard] for guard in settings.GUARDS)


@pytest.mark.parametrize("line", ["search_exclude = 7", "serch = false", "= ="])
def test_nobody_searches_while_what_may_be_indexed_is_in_doubt(home, path, line):
    fixtures.stopped(home)
    path.write_text(f"\n{line}\n")
    refusal = home.refusal("search", "hello")
    assert (refusal["code"], "line 2" in refusal["message"]) == ("search-off", True)
    assert not list(home.state.glob("search.db*"))
