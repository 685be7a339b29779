"""The commands on a terminal of 80 by 24, and in a pipe."""

import re
import shlex

import click
from rich.cells import cell_len

from peerpost.cli import main
from tests.rig import fixtures, screens
from tests.rig.scripts import listed, send
from tests.rig.teams import mailboxes

_TITLE = "決済 🚀 Investigate the failing tests of the payment reconciliation job"


def assert_fits(lines):
    """Only a line with a whole command on it may be wider."""
    assert all(line.count("`") % 2 == 0 for line in lines), lines
    assert all(cell_len(line) <= 80 or re.fullmatch(r" *`.*`\W*", line) for line in lines), lines


def test_twenty_sessions_fit_with_their_header_and_each_remedy_once(home):
    shop = fixtures.repository(home, home.project)
    fixtures.git(home, shop, "worktree", "add", "-b", "feature/refunds", "../elsewhere")
    folders = [shop, home.base / "elsewhere", *(home.folder(f"app{n}") for n in range(3))]
    fakes = [
        fixtures.running(home, nameSource="auto", name=f"{_TITLE} {n}", cwd=folders[n % 5])
        for n in range(20)
    ]
    fakes[0].rename("api")
    home.text("policy", "hold", "--session", "api")
    send(home, "api", "wait")
    shown = screens.lines(home, "who")
    assert_fits(shown)
    header, *rows, footer = shown[-23:]
    assert header.split() == ["ADDRESS", "STATE", "CLIENT", "WHERE", "TITLE"]
    assert len({row[2:].split()[0] for row in rows}) == 21
    assert sum(bool(re.search("決済 🚀 Inv.*…$", row)) for row in rows) == 19
    assert [sum(place in row for row in rows) for place in ("shop:main", "shop+refunds")] == [4, 4]
    assert "1 message held" in next(row for row in rows if " api " in row)
    assert (rows[-1][:10], "Notes are above" in footer) == ("* terminal", True)
    assert "".join(shown).count("`peerpost install`") == 1

    for _ in range(30):
        fixtures.stopped(home)
    shown = screens.lines(home, "who", "--all")
    assert_fits(shown)
    assert "ADDRESS" in shown[-23]
    assert sum("stopped" in line for line in shown) == 30 + 1

    piped = home.text("who")
    assert all(f"{_TITLE} {n}\n" in piped for n in range(1, 20))
    assert f"elsewhere (worktree of {shop})" in piped
    assert ("feature/refunds" in piped, "\x1b" in piped, piped.count("ADDRESS")) == (True, False, 1)


def test_no_command_is_broken_and_other_peoples_text_is_not_obeyed(home):
    folder = home.folder("a folder  with spaces/" + "long " * 30)
    parked = fixtures.stopped(home, "parked", cwd=folder, title="\x1b[2Jwiped [red]")
    mailboxes(home, "deploy")
    home.text("policy", "hold", "--session", "deploy")
    task = home.json("ask", "parked,deploy", f"\x1b]0;owned\x07 {_TITLE}", "--wait", 0, status=4)
    command = listed(home, parked, "--all")["why"].split("`")[1]
    assert str(folder) in shlex.split(command)
    for arguments in ("who --all", "tasks", "doctor", "show parked", "log", "approve", "status"):
        printed = screens.raw(home, *arguments.split())
        assert not re.search(r"\x1b(?!\[[\d;]*m)|\x07", printed), arguments
        shown = re.sub(r"\x1b\[[\d;]*m", "", printed).splitlines()
        assert_fits(shown)
        has_remedy = arguments in ("who --all", "tasks", "doctor", "show parked")
        assert any(f"`{command}`" in line for line in shown) == has_remedy, arguments
    assert "\x1b[" in screens.raw(home, "tasks")
    assert "\x1b[" not in screens.raw(home, "tasks", env={"NO_COLOR": "1"})
    header, first, second, *_ = screens.lines(home, "tasks")
    assert header.split() == ["ID", "AGE", "FROM", "TO", "STATE", "TASK"]
    assert all(task["id"] in row and "stalled [" in row for row in (first, second))
    assert len(screens.lines(home, "log")) == len(home.json("log")["events"]) == 2
    assert all(_TITLE in home.text(name) for name in ("tasks", "log", "approve"))


def test_help_groups_every_command_and_breaks_none(home):
    assert sorted(sum(main.JOBS.values(), ())) == sorted(sum(main.MODULES.values(), ()))
    shown = screens.lines(home, "--help")
    assert shown[shown.index("Everyday:") + 1].split()[0] == "who"
    assert not [line for line in shown if line.startswith("   ") or line.endswith("...")][1:]

    def pages(command, name, parent=None):
        context = click.Context(command, parent, name, terminal_width=78)
        yield command.get_help(context)
        for child in command.list_commands(context) if isinstance(command, click.Group) else ():
            yield from pages(command.get_command(context, child), child, context)

    for page in pages(main.peerpost, "peerpost"):
        assert_fits(page.splitlines())


def test_with_no_client_install_ends_with_commands_that_work(home):
    advice = home.text("install").splitlines()[-1]
    _, first, second = (shlex.split(each)[1:] for each in advice.split("`")[1::2])
    home.text(*first)
    assert "hello" in home.text(*second)
