"""`who` and `send` beside many sessions."""

from benchmarks.commands import bare_python, command
from benchmarks.figures import medians, ratio
from tests.rig import fixtures
from tests.rig.home import Home


def populate(home, running, stopped):
    folders = [fixtures.repository(home, home.folder(f"repo{n}")) for n in range(10)]
    for number in range(running):
        fixtures.running(home, f"worker-{number}", cwd=folders[number % 10])
    for number in range(stopped):
        fixtures.stopped(home, cwd=folders[number % 10], title=f"Task {number}")
    assert len(home.json("who", "--all")["sessions"]) == running + stopped
    return home


def measure(home):
    others = [Home(), Home(), Home()]
    try:
        usual, large = populate(home, 50, 2000), populate(others[0], 500, 20_000)
        for flags in ([], ["--all"]):
            name = " ".join(["who", *flags])
            actions = [command(each, "who", *flags) for each in (usual, large)]
            bare, small, big = medians(bare_python(home), *actions, rounds=9)
            yield ratio(
                f"{name}, 50 running and 2,000 stopped / bare Python", small, bare, at_most=20
            )
            yield ratio(f"{name} at ten times that / the same", big, small, at_most=10)
        homes = populate(others[1], 50, 20_000), populate(others[2], 50, 0)
        crowded, empty = medians(
            *(command(h, "send", "worker-1", "hi", "--quiet") for h in homes), rounds=21
        )
        yield ratio(
            "send beside 20,000 stopped sessions / beside none", crowded, empty, at_most=1.1
        )
    finally:
        for each in others:
            each.close()
