"""An agent reads the transcripts of its own repository, its own messages and `open_repos`."""

import json
import subprocess
import sys
import uuid

import pytest

from peerpost.core import envelope
from tests.integration.search.test_formats import codex_says, rollout, write
from tests.rig import fixtures, rpc
from tests.rig.transcripts import Transcript, agent, configure, hits, inside, texts


@pytest.fixture
def payroll(home):
    session = agent(home, "payroll", fixtures.repository(home, home.folder("payroll")))
    session.say("TOKEN=payroll")
    session.subagent("TOKEN=payroll, by a subagent")
    session.output("TOKEN=payroll, in an output")
    return session


@pytest.fixture
def shop(home):
    fixtures.repository(home, home.project)
    fixtures.git(home, home.project, "worktree", "add", home.base / "shop-fix")
    Transcript(home, "TOKEN=shop", cwd=home.base / "shop-fix")
    return agent(home, "shop")


def test_no_face_reads_another_repository(home, shop, payroll):
    assert len(hits(home, "TOKEN=")) == 4
    assert home.json("show", "payroll")["turns"]

    there = {"cwd": payroll.cwd} | inside(shop)
    script = "import peerpost; print(peerpost.Mailbox('api').search('TOKEN=').hits)"
    python = subprocess.check_output(
        [sys.executable, "-c", script], cwd=payroll.cwd, env=home.env | there["env"], text=True
    )
    answers = [python]
    for flags in ([], ["--as", "mask"]):
        answers.append(home.text("search", "TOKEN=", *flags, **there))
        shown = home.json("show", "payroll", *flags, **there)
        assert (shown["id"], shown["cwd"], shown["turns"]) == (payroll.id, str(payroll.cwd), [])
        assert "open_repos" in shown["turns_left_out"]
    servers = [rpc.host(home, "bot")]
    home.env |= there["env"]
    home.project = payroll.cwd
    servers += [rpc.host(home, "runaway"), rpc.Server(home, "mcp", "--client", "claude-code")]
    for server in servers:
        answers.append(server.call("search", text="TOKEN="))
        assert "open_repos" in answers[-1]
        shown = server.call("show", address="payroll")
        assert ("open_repos" in shown, "TOKEN" in shown) == (True, False)
    assert all("shop" in answer and "payroll" not in answer for answer in answers), answers


def test_what_was_left_out_is_told_whatever_the_query_and_the_person_can_open_it(
    home, shop, payroll
):
    for flags in ([], ["--session", "payroll"], ["--repo", payroll.cwd]):
        right, wrong = (
            home.json("search", guess, *flags, **inside(shop)) for guess in ("N=payroll", "N=x")
        )
        assert right == wrong
        assert (right["coverage"]["excluded"], right["coverage"]["pending"]) == (1, 0)
        assert right["coverage"]["excluded_by"] == {"open_repos": 1}
    said = home.text("search", "N=payroll", **inside(shop))
    assert said.startswith("No hits.\nSearched 2 transcripts of 2 sessions")
    assert "Left out: 1 session of other repositories" in said
    home.text("send", "payroll", "mail still crosses", **inside(shop))

    home.text("config", "open_repos", payroll.cwd)
    assert len(hits(home, "TOKEN=", **inside(shop))) == 4
    assert home.json("show", "payroll", **inside(shop))["turns"]
    assert not hits(home, "TOKEN=shop", **inside(payroll))
    configure(home, f'open_repos = "{home.project}"')
    assert hits(home, "TOKEN=shop", **inside(payroll))


def test_paths_that_cannot_be_read_are_named_only_to_those_who_may_read_them(home, shop, payroll):
    own, hidden = Transcript(home, "x"), Transcript(home, "x", cwd=home.folder("merger"))
    assert hits(home, "x")
    for path in (own.path, payroll.path, hidden.path.parent):
        path.chmod(0)
    problems = home.json("search", "x", **inside(shop))["coverage"]["unreadable"]
    assert [each["source"] for each in problems] == ["claude-code", str(own.path)]
    assert len(home.json("search", "x")["coverage"]["unreadable"]) == 3
    hidden.path.parent.chmod(0o700)


def test_what_a_session_left_behind_has_no_repository(home, shop, payroll):
    ended = {"env": {"CLAUDE_CODE_SESSION_ID": Transcript(home, "bye").id}, "cwd": payroll.cwd}
    assert not hits(home, "TOKEN=", **ended)
    assert not home.json("show", "payroll", **ended)["turns"]


@pytest.mark.parametrize("has_dotfiles", [False, True])
def test_outside_git_a_folder_takes_in_neither_repositories_nor_the_whole_home(home, has_dotfiles):
    if has_dotfiles:
        fixtures.repository(home, home.path)
    places = {name: home.folder(f"home/{name}") for name in ("", "work", "work/notes", "taxes")}
    places["work/app"] = fixtures.repository(home, home.folder("home/work/app"))
    for name, folder in (places | {"work/removed": home.path / "work/removed"}).items():
        Transcript(home, f"in ~/{name}", cwd=folder)

    def found_from(name, folder):
        return sorted(texts(home, "in ~", **inside(agent(home, name, folder))))

    assert found_from("work", places["work"]) == ["in ~/work", "in ~/work/notes"]
    assert found_from("app", places["work/app"]) == ["in ~/work/app"]
    assert found_from("home", home.path) == ["in ~/"]
    assert found_from("root", "/") == []


def test_a_session_that_moved_is_open_only_where_all_its_folders_are(home, shop, payroll):
    nested = fixtures.repository(home, home.folder("shop/vendor"))
    resumed, moved_down, visited = (Transcript(home, "early") for _ in range(3))
    for session, folder in ((resumed, payroll.cwd), (moved_down, nested), (visited, nested)):
        session.cwd = folder
        session.say("late")
    moved_down.append(json.dumps({"type": "relocated", "relocatedCwd": str(nested)}).encode())
    resumed.output("late")
    assert [hit["session"]["id"] for hit in hits(home, "late", **inside(shop))] == [visited.id]
    assert not hits(home, "early", **inside(payroll))
    for session in (resumed, moved_down, visited):
        turns = home.json("show", session.id, **inside(shop))["turns"]
        assert bool(turns) == (session is visited)
    resumed.path.chmod(0)
    assert len(hits(home, "late", "--rebuild", **inside(shop))) == 1


def test_a_fork_of_another_repositorys_session_is_closed_too(home, shop, payroll):
    moved = {"type": "turn_context", "payload": {"cwd": str(payroll.cwd)}}
    parent, _ = rollout(home, moved, codex_says("TOKEN=payroll"))
    codex_fork, path = rollout(home)
    meta = {"cwd": str(home.project), "history_base": {"thread_id": parent}}
    write(path, {"type": "session_meta", "payload": meta})

    def pi_session(cwd, **header):
        id_ = str(uuid.uuid4())
        path = home.path / f".pi/agent/sessions/{cwd.name}/2026-01-01T00-00-00-000Z_{id_}.jsonl"
        said = {"type": "message", "message": {"role": "user", "content": "TOKEN=payroll"}}
        return id_, write(path, {"type": "session", "cwd": str(cwd), **header}, said)

    _, pi_parent = pi_session(payroll.cwd)
    pi_fork, _ = pi_session(home.project, parentSession=str(pi_parent))
    assert texts(home, "TOKEN=", **inside(shop)) == ["TOKEN=shop"]
    pi_parent.unlink()
    for fork in (codex_fork, pi_fork):
        assert home.json("show", fork)["turns"]
        assert not home.json("show", fork, **inside(shop))["turns"]


def test_an_agent_finds_its_own_message_elsewhere_and_nothing_around_it(home, shop, payroll):
    ours, theirs = (
        home.json("send", "payroll", body, **options)["id"]
        for body, options in (("rotate the key", inside(shop)), ("rotate another", {}))
    )
    assert not hits(home, "rotate", **inside(shop))
    letters = [(theirs, "rotate another"), (ours, "rotate the key")]
    frames = [envelope.frame(envelope.Letter(i, "x", "y", 0, b), "a" * 16).text for i, b in letters]
    payroll.say("\n".join(["rotate TOKEN=before", *frames, "TOKEN=after"]))
    (hit,) = hits(home, "ROTATE", **inside(shop))
    assert (hit["session"]["id"], hit["role"]) == (payroll.id, "peer")
    assert (hit["text"], hit["message"]["id"]) == ("rotate the key", ours)
    assert len(hits(home, ours, "--session", "payroll", **inside(shop))) == 1
    assert not hits(home, "end]\nTOKEN=a", **inside(shop))
    configure(home, f'isolated_repos = "{payroll.cwd}"')
    assert not hits(home, "rotate", **inside(shop))
