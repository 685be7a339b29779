"""The roster, with the real Goose and nothing installed in it."""

import json
import subprocess
import sys

from peerpost.clients.goose import launches
from peerpost.clients.goose.database import GooseSession
from peerpost.host import processes
from tests.rig.scripts import listed, notes, own_command, seen, send
from tests.rig.waiting import until


def states(home, *flags):
    sessions = home.json("who", *flags)["sessions"]
    return {each["id"]: each["state"] for each in sessions if each["client"] == "goose"}


def test_windows_are_listed_with_their_checkout_until_they_are_killed(bare_goose, home):
    subprocess.run(["git", "init", "-qb", "trunk"], cwd=home.project, env=home.env, check=True)
    bare_goose.run("run", "--name", "earlier", "-t", "hello")
    api, beside = bare_goose.start("--name", "api"), bare_goose.start()
    away = bare_goose.start(cwd=home.folder("elsewhere"))
    assert states(home) == dict.fromkeys([api.address, beside.address, away.address], "running")
    row = listed(home, api.address)
    assert (row["surface"], row["branch"], row["primary_checkout"]) == ("cli", "trunk", True)
    assert row["nickname"].startswith("api.")
    assert home.json("show", "earlier")["state"] == "stopped"

    api.kill()
    assert states(home) == dict.fromkeys([beside.address, away.address], "running")
    assert own_command(home, listed(home, api.address, "--all")["why"]).endswith(
        f"--session-id {api.id}"
    )


def test_a_resumed_session_is_found_by_id_by_name_or_as_the_latest(bare_goose, home):
    bare_goose.run("run", "--name", "api", "-t", "hello")
    address = home.json("show", "api")["id"]
    for flags in (["--session-id", address.partition("-")[0]], ["--name", "api"], []):
        window = bare_goose.start("--resume", *flags)
        until(lambda: states(home) == {address: "running"})
        window.quit()
        assert states(home) == {}


def test_after_new_it_cannot_be_told_which_session_is_open(bare_goose, home):
    window = bare_goose.start("--name", "api")
    window.turn("hello")
    old = window.address
    window.new()
    assert states(home) == {old: "unknown", window.address: "unknown"}
    window.kill()
    assert states(home) == {}


def test_mail_waits_with_the_remedy_and_arrives_once_it_is_installed(bare_goose, home):
    window = bare_goose.start("--name", "api")
    window.turn("hello")
    message = send(home, "api", "when you can")
    delivery = home.delivery(message)
    assert (delivery["state"], delivery["to"]["reach"]) == ("queued", "none")
    assert "peerpost install" in notes(delivery)["unreachable"]

    bare_goose.install()
    window.quit()
    bare_goose.resume(window.id).submit("back")
    seen(home, message)
    assert "none without peerpost" in home.text("doctor")


def test_its_shell_knows_who_it_is_and_what_it_reads_there_is_proven(bare_goose, home, model):
    window = bare_goose.start()
    model.on("who", bare_goose.shell("peerpost whoami --json"))
    window.turn("who")
    assert json.loads(window.requests()[-1].fresh)["id"] == window.address

    message = send(home, window.address, "by the back door")
    model.on("look", bare_goose.shell("peerpost inbox"))
    window.turn("look")
    seen(home, message)


_COST = """
import json, sys
from peerpost.clients.protocol import Depth
from peerpost.actions.calls import open_runtime

runtime = open_runtime()
touched = []
sys.addaudithook(lambda event, details: event in ("open", "os.listdir", "os.scandir")
                 and touched.append(str(details[0])))
runtime.client("goose")
loaded, touched[:] = set(sys.modules), []
survey = runtime.client("goose").survey(Depth.LIVE)
print(json.dumps([len(survey.sightings), sorted(set(sys.modules) - loaded), touched]))
"""


def test_a_send_pays_one_listing_however_many_sessions_have_stopped(goose, home):
    goose.run("run", "-t", "hello")
    goose.start().kill()
    goose.sql(
        "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 2000) "
        "INSERT INTO sessions (id, working_dir, created_at, updated_at) "
        "SELECT '20200101_' || i, '/', '2020-01-01 10:00:00', '2020-01-01 10:00:00' FROM n"
    )
    assert len(states(home, "--all")) == 2002
    probe = home.spawn(sys.executable, "-c", _COST, stdout=subprocess.PIPE)
    assert json.loads(probe.communicate()[0]) == [0, [], [str(home.state / "goose")]]


def test_a_session_made_just_before_a_process_started_is_not_taken_for_its_own(home):
    process = processes.find(home.spawn("sleep", "60", cwd=home.project).pid)
    second = int(process.started_at)

    def made(number, name):
        facts = (name, True, "user", str(home.project), second, second, True, False, None)
        return GooseSession(f"s{number}", f"s{number}", "root", *facts)

    sessions = [made(1, "earlier"), made(2, "api")]
    launch = launches.Launch(process, ["session", "--name", "api"])
    assert launches.candidates([launch], sessions, {}) == {process.key: sessions[1:]}
