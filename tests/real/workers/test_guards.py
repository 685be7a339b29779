"""A session gains no reach by way of a worker, and a team cannot grow without bound."""

import json

import psutil

from peerpost.host import processes
from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.model import Call
from tests.rig.scripts import query, seen, send
from tests.rig.teams import begin, inside
from tests.rig.terminal import Terminal
from tests.rig.waiting import until
from tests.rig.workers import shown, started, wait_stopped


def test_what_a_session_that_must_ask_may_start_read_and_stop(home, model, clients, machine):
    clients("claude-code", "pi", "goose")
    boss, other = (inside(fixtures.running(home, name)) for name in ("boss", "other"))
    away, vault = home.folder("away"), home.folder("vault")

    def refused(*arguments, by=boss):
        refusal = home.refusal(*arguments, **by)
        assert refusal["code"] == "not-allowed"
        return refusal["message"]

    for mode in ("acceptEdits", "bypassPermissions"):
        assert "wider than this session's own, manual" in refused("start", "x", "--mode", mode)
    for order in (["--client", "pi"], ["--client", "goose", "--mode", "auto"]):
        assert "unasked_workers allow" in refused("start", "x", *order)
        assert "unasked_workers allow" in refused("--as", "script", "start", "x", *order)
    home.text("config", "isolated_repos", vault)
    assert "is isolated" in refused("start", "x", "--in", vault)
    assert query(home, "SELECT count(*) FROM launches") == [(0,)]

    # A default that is too wide is narrowed, also where a folder's own settings give it.
    (home.folder("away/.claude") / "settings.json").write_text(
        json.dumps({"permissions": {"defaultMode": "acceptEdits"}})
    )
    started(home, "careful", "claude-code", "--in", away, **boss)
    started(home, "asking", "goose", **boss)
    modes = dict(query(home, "SELECT name, mode FROM launches"))
    assert modes == {"careful": "manual", "asking": "approve"}
    home.text("stop", "careful,asking", **boss)

    home.text("config", "unasked_workers", "allow")
    assert "wider than" in refused("start", "x", "--mode", "bypassPermissions")
    order = ["start", "lint", "--client", "pi", "--in", away, "--task", "a secret job"]
    seen(home, home.json(*order, **boss)["task"]["id"])
    assert "a secret job" in home.text("show", "lint", **boss)
    assert home.json("show", "lint", **other)["turns"] == []
    assert "only the workers that it started" in refused("stop", "lint", by=other)
    assert "only the workers that it started" in refused("stop", "lint,other")
    assert shown(home, "lint")["state"] == "running"

    # Only its starter's mail passes, and held mail resumes nobody.
    psutil.Process(pid_of(home, "lint")).kill()
    wait_stopped(home, "lint")
    held = home.json("send", "lint", "from another", **other)["deliveries"][0]
    assert (held["state"], held["to"]["state"]) == ("held", "stopped")
    assert query(home, "SELECT resumes FROM launches WHERE name = 'lint'") == [(0,)]
    home.text("config", "unasked_workers", "refuse")
    assert "unasked_workers allow" in refused("resume", "lint")
    home.text("config", "unasked_workers", "allow")
    home.text("config", "isolated_repos", away)
    assert "is isolated" in refused("resume", "lint")
    home.text("config", "isolated_repos", vault)
    seen(home, home.json("send", "lint", "from its starter", **boss)["id"])
    assert not [each for each in model.log if "from another" in each.text]


def pid_of(home, name):
    ((process,),) = query(home, "SELECT process FROM named_sessions WHERE nickname = ?", name)
    return processes.pid_of(process)


def test_workers_are_limited_in_depth_and_number(home, model, clients):
    clients("pi")
    settings = home.json("config")["settings"]
    assert (settings["max_workers"], settings["max_worker_depth"]) == (8, 2)
    for name, then in (("one", "two"), ("two", "three")):
        model.on(f"\nbe {name}", Call("worker", action="start", name=then, task=f"be {then}"))
    started(home, "one", "pi", "--task", "be one", env={"ONLY_FOR": "one"})
    until(lambda: home.run("show", "two").returncode == 0)
    two = shown(home, "two")
    refusal = model.wait_for(two["id"], "worker-limit: This worker is 2 deep")
    assert f"You are a worker that {two['started_by']} started." in refusal.text

    # Of three that ask at once for the last place, one gets it.
    home.text("config", "max_workers", 3)
    racing = {name: begin(home, "start", name) for name in "abc"}
    printed = {name: json.loads(each.communicate(timeout=60)[0]) for name, each in racing.items()}
    (winner,) = [name for name, each in printed.items() if each.get("launch") == "ready"]
    assert [each["error"]["code"] for each in printed.values() if "error" in each] == [
        "worker-limit"
    ] * 2
    # Each has a tmux server of its own, which would otherwise pass on its first environment.
    assert psutil.Process(pid_of(home, "two")).environ()["ONLY_FOR"] == "one"
    assert "ONLY_FOR" not in psutil.Process(pid_of(home, winner)).environ()

    home.text("stop", "one")
    assert [shown(home, name)["state"] for name in ("two", winner)] == ["running"] * 2
    seen(home, send(home, "two", "your starter has gone"))
    started(home, "last", "pi")
    assert home.refusal("resume", "one")["code"] == "worker-limit"


def test_top_starts_attaches_stops_and_resumes(home, model, clients):
    clients("pi")
    command = ["sh", "-c", f"{PEERPOST} top; echo ended with $?; sleep 600"]
    top = Terminal(home, command, env=home.env, cwd=home.project, columns=80, rows=24)
    top.wait_for("No session is running")
    top.press("?")
    top.wait_for("start a new worker; resume a stopped session")
    assert all(text in top.screen() for text in ("attach to", "stop a session", "a model has"))
    top.press("q")
    top.wait_for("Sessions")

    top.press("n")
    top.wait_for("First task")
    top.press("nutmeg", "Enter", "Enter", "Enter", "Enter", "Enter", "quit your work", "C-t", "C-s")
    top.wait_for("is in no git checkout")
    top.press("C-t", "C-s")
    top.wait_for("ready nutmeg.")
    worker = shown(home, "nutmeg")
    model.wait_for(worker["id"], "\nquit your work\n")

    top.press("/", "nutmeg", "Enter")
    top.wait_for("t attach")
    top.press("t")
    top.wait_for("Ctrl-b d leaves it running")
    top.press("C-b", "d")
    top.wait_for("t attach")
    top.press("y", "x")  # a y that answers no question does nothing
    top.wait_for("Press y to stop it")
    assert shown(home, "nutmeg")["state"] == "running"
    top.press("s", "y")
    top.wait_for("u resume")
    assert "on purpose" in shown(home, "nutmeg")["why"]
    top.press("u")
    top.wait_for("ready nutmeg.")
    assert shown(home, worker["id"])["reach"] == "wake"
    top.press("q")
    top.wait_for("ended with 0")
