"""docs/first-team.md, from install to the end, with the installed command."""

from tests.rig import fixtures
from tests.rig.docs.examples import all_run_by, commands_in, exchanges_in, steady
from tests.rig.model import Call, Say, Stall
from tests.rig.teams import REMINDER, answer, ask
from tests.rig.workers import Machine

_JOBS = {"api": "List our HTTP routes", "web": "List our pages and the routes that they call"}


def lines_of(text):
    """In any order, and however wide the columns are."""
    return sorted(line.split() for line in steady(text).splitlines())


def report_once_both_have_answered(request):
    has_both = all(f"The list of {name}" in request.text for name in _JOBS)
    return Call("send", to="terminal", text="No page uses DELETE /coupons.") if has_both else Say()


def test_the_first_guide_works_from_a_fresh_clone(request, clone, home, model, bare_claude):
    home.project = fixtures.repository(home, home.folder("home/shop"))
    bare_claude.trust(home.project)
    home.env["PATH"] = f"{home.path}/.local/bin:{home.env['PATH']}"
    stalls = {name: Stall() for name in _JOBS}
    model.on("Ask api for our routes", *(ask(*job) for job in _JOBS.items()))
    for name, job in _JOBS.items():
        model.on(f"\n{job}", stalls[name])
    machine = Machine()
    request.addfinalizer(machine.crash)

    def reboot():
        machine.crash()
        for name, job in _JOBS.items():
            worker = clone.json("peerpost", "show", name)["id"]
            model.on(REMINDER, answer(job, f"The list of {name}"), session=worker)
        model.on("The list of ", report_once_both_have_answered, times=2)

    installing, *steps = all_run_by(request)
    for command in commands_in(installing):
        printed = clone.run("bash", "-c", f"cd '{clone.path}' && {command}")
    assert {line.split()[0] for line in printed.splitlines()} == {"ok"}
    for command, shown in exchanges_in("".join(steps)):
        if command == "peerpost tasks":
            assert all(stall.reached.wait(60) for stall in stalls.values())
        if "--interrupted" in command:
            reboot()
        printed = clone.run("bash", "-c", command, env={"COLUMNS": "80"})
        assert lines_of(printed) == lines_of(shown), command
