"""What `start`, `stop` and mail do for any worker, shown on the client that costs least."""

import os
import re
import signal

import pytest

import peerpost
from tests.rig import fixtures
from tests.rig.driving import drivers
from tests.rig.model import Call, Stall
from tests.rig.scripts import listed, notes, query, reply_with, seen, send
from tests.rig.teams import ask, begin, outcome
from tests.rig.waiting import until
from tests.rig.workers import shown, slowed, started, wait_stopped


def test_one_name_is_one_worker_however_it_is_asked_for(home, model, clients):
    (codex,) = clients("codex")
    fixtures.repository(home, home.project)
    go = slowed(home, "codex")
    order = ["start", "API Server", "--worktree", "--task", "count the routes"]
    model.on("count the routes", reply_with("seven"))

    slow = home.json(*order, "--wait", 0.1, status=4)
    assert (slow["session"], slow["launch"], slow["task"]) == (None, "starting", None)
    killed, *both = (begin(home, *order) for _ in range(3))
    until(lambda: query(home, "SELECT count(*) FROM first_tasks") == [(4,)])
    killed.kill()
    assert "is starting" in home.refusal("start", "api-server")["message"]
    go.touch()
    first, second = map(outcome, both)
    assert (first["launch"], second["launch"]) == ("ready", "ready")
    assert (first["session"]["id"], first["task"]["id"]) == (
        second["session"]["id"],
        second["task"]["id"],
    )
    worker, worktree = first["session"], home.project / ".worktrees/api-server"
    assert (worker["cwd"], worker["branch"], worker["surface"]) == (
        str(worktree),
        "api-server",
        "background",
    )
    assert worker["started_by"].startswith("terminal.")
    assert [m["body"] for m in home.json("inbox", "--wait", 60)["messages"]] == ["seven"]
    assert [*codex.loaded()] == [worker["id"]]
    fixtures.git(home, home.project, "check-ignore", worktree)

    for namesake in ([], ["--worktree", "--client", "pi"], ["--worktree", "--mode", "read-only"]):
        refusal = home.refusal("start", "api-server", *namesake, "--task", "not for you")
        assert refusal["code"] == "name-held"
    assert len(home.json("tasks", "--all")["tasks"]) == 1
    assert [each.launch for each in peerpost.resume("api-server")] == ["ready"]
    # A finished task is given again only when the start cannot be a retry any more.
    assert home.json(*order)["task"]["id"] == first["task"]["id"]
    query(home, "UPDATE messages SET sent_at = sent_at - 3600")
    seen(home, again := home.json(*order)["task"]["id"])
    assert again != first["task"]["id"]

    for _ in range(2):
        assert [each.state for each in peerpost.stop("api-server")] == ["stopped"]
    waiting = send(home, "api-server", "are you there")
    assert "on purpose" in notes(home.delivery(waiting))["stopped"]
    assert home.json("resume", "--interrupted") == {"sessions": []}
    assert (codex.loaded(), worktree.is_dir()) == ({}, True)
    worktree.rename(elsewhere := home.base / "elsewhere")
    assert "is gone" in home.refusal("resume", "api-server")["message"]
    elsewhere.rename(worktree)
    again = peerpost.start("api-server", worktree=True)
    assert (again.launch, again.session.id) == ("ready", worker["id"])
    seen(home, waiting)


def test_mail_resumes_a_worker_that_idles_out_or_dies_but_not_for_ever(home, model, clients):
    claude, codex = clients("claude-code", "codex")
    codex.configure(thread_unload_delay_secs=1)
    home.text("config", "worker_resumes", 1)
    worker = started(home, "api", "codex", "--mode", "read-only", "--model", "other")
    boss = claude.start("--name", "boss")

    for number in range(2):  # idling out uses up no resume, even before a first turn
        wait_stopped(home, "api")
        assert listed(home, worker["id"])["reach"] == "wake"
        send(home, "api", "a quiet word", "--quiet")
        assert not codex.loaded()
        model.on(f"round {number}", ask("api", f"question {number}"), session=boss.id)
        model.on(f"question {number}", reply_with(f"answer {number}"), session=worker["id"])
        boss.submit(f"round {number}")
        assert "is being resumed" in boss.got(f"answer {number}").text
        boss.wait_idle()
    assert "is stalled" not in boss.requests()[-1].text
    assert {each.body["model"] for each in model.requests(worker["id"])} == {"other"}
    assert '"workspace-write"' not in codex.transcript(worker["id"]).read_text()

    wait_stopped(home, "api")
    model.on("last round", ask("api", "a fatal job"), session=boss.id)
    model.on("a fatal job", stall := Stall(), session=worker["id"])
    boss.submit("last round")
    assert stall.reached.wait(60)
    os.kill(codex.loaded()[worker["id"]], signal.SIGKILL)
    notice = boss.got("is stalled").fresh
    assert f"`peerpost resume {worker['nickname']}`" in notice, notice
    late = home.json("send", "api", "one more")["deliveries"][0]
    assert (late["to"]["reach"], codex.loaded()) == ("on-resume", {})
    assert "has resumed it 1 time," in notes(late)["stopped"]
    home.text("resume", worker["nickname"])
    model.wait_for(worker["id"], "one more")

    boss.kill()
    assert (
        home.json("send", "boss", "a person's own")["deliveries"][0]["to"]["reach"] == "on-resume"
    )
    assert query(home, "SELECT count(*) FROM launches") == [(1,)]


def test_mail_from_a_space_and_news_of_a_task_resume_a_worker(
    home, model, clients, any_hub, machines
):
    (codex,) = clients("codex")
    codex.configure(thread_unload_delay_secs=1)
    laptop = machines.new("laptop", any_hub.new_organization())
    home.text("profile", "desk")
    home.text("space", "join", laptop.invite(), "--share", home.project)
    home.text("--as", "helper", "whoami")
    worker = started(home, "api", "codex")
    until(lambda: laptop.run("show", "api.desk").returncode == 0)
    assert laptop.json("show", "api.desk")["started_by"] is None
    wait_stopped(home, "api")

    model.on("from afar", ask("helper", "look it up"), session=worker["id"])
    laptop.reaches(laptop.send("api.desk", "from afar")["id"], "seen")
    wait_stopped(home, "api")
    (task,) = home.json("tasks")["tasks"]
    home.text("cancel", task["id"])
    model.wait_for(worker["id"], "was cancelled by your user")


@pytest.mark.parametrize("name", drivers())
def test_a_session_starts_a_worker_and_stops_all_of_it(name, home, model, clients, machine):
    """By its tool, in another client and a folder whose name a shell or tmux would obey."""
    names = [*drivers()]
    other = names[names.index(name) - 1]
    client, workers_client = clients(name, other)
    folder = home.folder('it\'s "$(touch a)" #(touch b) #[;')
    began = home.base / "began"
    job = f"env > {began}.new; mv {began}.new {began}; sleep 98765"
    model.on("\nthe long job", workers_client.shell(job))
    mode = {"claude-code": "manual", "codex": "danger-full-access"}.get(other)
    order = {"client": other, "folder": str(folder), "task": "the long job"} | (
        {"mode": mode} if mode else {}
    )
    model.on("get help", Call("worker", action="start", name="-x", **order))
    flags = {"claude-code": ["--dangerously-skip-permissions"], "codex": ["--yolo"]}.get(name, [])
    boss = client.start(*flags)
    boss.turn("get help")
    boss.got("ready x.")
    until(began.exists, explain=lambda: home.text("who"))

    worker, environment = shown(home, "x"), began.read_text()
    assert (worker["cwd"], worker["started_by"]) == (
        str(folder),
        shown(home, boss.address)["handle"],
    )
    # Claude Code's own note of who launched a program is not ours to remove.
    assert not re.search(f"(?<!LAUNCHED_BY_SESSION_IDS)={boss.id}\n", environment)
    assert not [*home.base.rglob("[ab]")]
    model.on("look", Call("show", address="x"), client.shell("peerpost stop x"), session=boss.id)
    boss.wait_idle()
    boss.submit("look")
    assert "the long job" in boss.got("stopped x.").text.rpartition("Its last turns")[2]
    left = [each for each in machine.commands() if "98765" in each or f"--client {other}" in each]
    until(
        lambda: not [e for e in machine.commands() if "98765" in e or f"--client {other}" in e],
        timeout=5,
        explain=lambda: left,
    )
    assert not [*home.state.glob("terminals/*")]
    assert shown(home, boss.address)["state"] == "running"

    # It comes back after being stopped in the middle of a command.
    home.text("resume", "x")
    seen(home, send(home, "x", "carry on"))
