"""The roster omits nobody, and says only what it can tell."""

import os
import re
import shutil
import signal
import time

import pytest
from rich.cells import cell_len

from tests.rig import fixtures
from tests.rig.scripts import listed, notes, query, send
from tests.rig.waiting import until


def test_four_surfaces_over_two_roots_see_each_other(home):
    fixtures.repository(home, home.project)
    fakes = [fixtures.running(home, entrypoint="claude-vscode")]
    wanted = {("vscode", str(home.project), "main", True)}
    for name, root in (("one", ".claude"), ("two", ".claude-work"), ("three", ".claude-work")):
        fixtures.git(home, home.project, "worktree", "add", f"../{name}")
        folder = home.base / name
        fakes.append(fixtures.running(home, cwd=folder, root=root, entrypoint="claude-desktop"))
        wanted.add(("desktop", str(folder), name, False))
    fixtures.running(home, cwd=home.folder("unrelated"))
    for fake in fakes:
        inside = {"CLAUDE_CODE_SESSION_ID": fake.id, "CLAUDE_CONFIG_DIR": str(fake.path.parents[1])}
        sessions = home.json("who", "--repo", home.base / "two", env=inside)["sessions"]
        assert {
            (s["surface"], s["cwd"], s["branch"], s["primary_checkout"]) for s in sessions
        } == wanted
        assert [s["id"] for s in sessions if s["you"]] == [fake.id]
        assert {s["repo"] for s in sessions} == {str(home.project)}


def test_a_root_from_the_settings_or_once_seen_is_searched(home):
    configured = fixtures.running(home, root="a/root")
    seen_once = fixtures.running(home, root="b/root")
    assert home.json("who")["sessions"] == []
    home.text("config", "roots.claude-code", "~/a/root")
    home.text("who", env={"CLAUDE_CONFIG_DIR": str(home.path / "b/root")})
    assert {s["id"] for s in home.json("who")["sessions"]} == {configured.id, seen_once.id}


def ps_stamp(seconds_ago):
    return time.strftime("%a %b %e %H:%M:%S %Y", time.gmtime(time.time() - seconds_ago))


LONG_AGO_MS = 1_600_000_000_000


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        (dict, "running"),
        (lambda: {"pidDomain": None, "procStart": None}, "running"),
        (lambda: {"procStart": ps_stamp(0)}, "running"),
        (lambda: {"procStart": "1"}, "stopped"),
        (lambda: {"procStart": ps_stamp(3600)}, "stopped"),
        (lambda: {"procStart": None, "startedAt": LONG_AGO_MS}, "stopped"),
        (lambda: {"startedAt": LONG_AGO_MS}, "stopped"),
        (lambda: {"procStart": "gibberish"}, "unknown"),
        (lambda: {"pidDomain": "linux::pid:[1]"}, "unknown"),
        (lambda: {"pidDomain": "win32:laptop"}, "unknown"),
    ],
    ids=[
        "ticks",
        "no stamp",
        "ps",
        "recycled",
        "recycled ps",
        "recycled no stamp",
        "reboot",
        "odd stamp",
        "namespace",
        "system",
    ],
)
def test_liveness(home, fields, state):
    fake = fixtures.running(home, **fields())
    row = listed(home, fake.id, "--all")
    assert row["state"] == state
    assert row["why"]
    assert (listed(home, fake.id) is None) == (state == "stopped")


def test_a_zombie_is_stopped_and_a_suspended_process_is_not(home):
    fake = fixtures.running(home)
    os.kill(fake.process.pid, signal.SIGSTOP)
    until(lambda: listed(home, fake.id)["activity"] is None)
    os.kill(fake.process.pid, signal.SIGKILL)
    until(lambda: listed(home, fake.id, "--all")["state"] == "stopped")
    assert os.path.exists(f"/proc/{fake.process.pid}")


def test_bad_records_are_named_and_the_rest_listed(home):
    good, half_written = fixtures.running(home), fixtures.running(home, "api")
    listed(home, good.id)
    half_written.path.write_text(half_written.path.read_text()[:50])
    bad = {
        "900001": "",
        "900002": "[" * 100_000,
        "900003": '{"other": "tool"}',
        "900004": " " * 2_000_000,
    }
    for pid, text in bad.items():
        good.path.with_stem(pid).write_text(text)
    os.mkfifo(good.path.with_name(f"{good.process.pid}.abc.key"))
    for _ in range(2):
        roster = home.json("who")
        assert {os.path.basename(p["source"]) for p in roster["problems"]} == {
            f"{pid}.json" for pid in (*bad, half_written.process.pid)
        }
        assert {s["id"]: s["state"] for s in roster["sessions"]} == {
            good.id: "running",
            half_written.id: "unknown",
        }
    assert "unreachable" in notes(home.delivery(send(home, "api", "kept")))
    assert "900003.json" in home.text("doctor", status=1)


def test_the_desktop_apps_titles_and_archive(home):
    fake = fixtures.running(home, entrypoint="claude-desktop")
    own_id = fixtures.desktop_record(home, fake.id, title="Written by a model")
    assert listed(home, fake.id)["nickname"] is None
    for title in ("Release Notes", "Changelog"):
        fixtures.desktop_record(home, fake.id, own_id, title=title, titleSource="user")
        assert (
            home.delivery(send(home, title.lower().replace(" ", "-"), "hi"))["to"]["title"] == title
        )
    home.text("name", "latest", "--session", own_id)
    fixtures.desktop_record(
        home, fake.id, own_id, title="Changelog", titleSource="user", isArchived=True
    )
    fake.kill()
    error = home.refusal("send", "latest", "hi")
    assert error["code"] == "archived"
    assert "Unarchive" in error["message"]
    assert listed(home, fake.id) is None
    row = listed(home, fake.id, "--all")
    assert (row["state"], row["reach"], row["nickname"].split(".")[0]) == (
        "archived",
        "none",
        "latest",
    )


def test_odd_checkouts_list_properly(home):
    base = home.base
    fixtures.repository(home, home.project)
    library = fixtures.repository(home, home.folder("library"))
    fixtures.git(home, home.project, "submodule", "add", str(library), "vendor")
    fixtures.git(home, home.project, "worktree", "add", "--detach", "../detached")
    fixtures.git(home, base, "clone", "--bare", "library", "bare.git")
    fixtures.git(home, base / "bare.git", "worktree", "add", "../from-bare")
    wanted = {
        home.folder("shop/src"): (home.project, "main", True),
        base / "detached": (home.project, None, False),
        home.project / "vendor": (home.project / "vendor", "main", True),
        base / "bare.git": (base / "bare.git", "main", False),
        base / "from-bare": (base / "bare.git", "from-bare", False),
        home.folder("gone"): (None, None, False),
    }
    for folder in wanted:
        fixtures.running(home, cwd=folder)
    shutil.rmtree(base / "gone")
    found = {
        s["cwd"]: (s["repo"], s["branch"], s["primary_checkout"])
        for s in home.json("who")["sessions"]
    }
    assert found == {str(k): (repo and str(repo), b, p) for k, (repo, b, p) in wanted.items()}
    text = home.text("who")
    assert "(detached)" in text
    assert "gone (deleted)" in text


def test_twenty_sessions_in_one_folder_are_told_apart_at_80_columns(home):
    fixtures.repository(home, home.project)
    fixtures.git(home, home.project, "checkout", "-b", "feature/a-rather-long-branch-name")
    fakes = [
        fixtures.running(
            home,
            nameSource="auto",
            name=f"Investigate the failing 決済 tests, part {n}",
            status="busy",
            messagingSocketPath="/none",
        )
        for n in range(20)
    ]
    fakes[3].update(messagingSocketPath=None)
    text = home.text("who", env={"COLUMNS": "80", "CLAUDE_CODE_SESSION_ID": fakes[0].id})
    rows = [line for line in text.splitlines() if "busy" in line]
    assert max(map(cell_len, rows)) <= 80
    assert len({row[2:].split()[0] for row in rows}) == 20
    assert all("shop:a-rather" in row and "Investigate the" in row for row in rows)
    assert [row[2:].split()[0] for row in rows if row[0] == "*"] == [
        listed(home, fakes[0].id)["handle"].split(".")[0]
    ]
    assert text.count("runs without peerpost") == 1


def test_doctor_names_the_sessions_whose_state_cannot_be_told(home):
    elsewhere = fixtures.running(home, pidDomain="win32:laptop")
    address = listed(home, elsewhere.id)["handle"]
    assert f"{address}: peerpost cannot tell if it runs" in home.run("doctor").stdout


def test_doctor_finds_held_and_stuck_mail(home):
    fixtures.running(home, "deaf")
    home.text("install", "claude-code")
    stuck = send(home, "deaf", "waits")
    query(home, "UPDATE messages SET sent_at = sent_at - 3600")
    home.text("policy", "hold", "--session", "terminal")
    held = send(home, "terminal", "held")
    failures = [c for c in home.json("doctor", status=1)["checks"] if not c["ok"]]
    assert [c["subject"] for c in failures] == ["sessions", "mail", "mail"]
    assert held in failures[1]["message"]
    assert "stuck for deaf." in failures[2]["message"]
    assert all(c["remedy"] for c in failures)
    assert home.delivery(stuck)["state"] == "queued"


def test_the_report_holds_no_bodies_titles_or_names(home):
    fake = fixtures.running(
        home, "Secret Merger", cwd=home.folder("home/acme-takeover"), entrypoint="claude-desktop"
    )
    fixtures.desktop_record(home, fake.id, title="Secret Merger", titleSource="user")
    fixtures.running(home, cwd=home.folder("home/acme-takeover"), pidDomain="win32:tester-pc")
    send(home, fake.id, "the price is nine")
    (home.state / "config.toml").write_text('if_stopped = "hunter2"')
    home.run("hook", "claude-code", stdin="the price is nine")

    report = home.text("doctor", "--report", status=1)
    for wanted in (
        "peerpost 0.",
        "1 x claude-code desktop running",
        "1 x understood",
        "stuck for session-",
        "JSONDecodeError",
    ):
        assert wanted in report
    assert not re.findall(f"(?i)secret|merger|acme|price|hunter2|tester|{home.path}", report)
