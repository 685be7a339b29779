"""The examples in the docs work as they are written."""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from tests.rig import fixtures
from tests.rig.docs.examples import EXAMPLES, commands_in, exchanges_in, run_by, steady
from tests.rig.postgres import free_port
from tests.rig.scripts import query, reply_with, send
from tests.rig.spaces.machines import Machines
from tests.rig.waiting import until

_MAILBOXES = ("deploy", "lead", "scratch")
_INVITE = r"peerpost://\S+"


def of_language(language):
    chosen = [each for each in EXAMPLES if (each.how, each.language) == ("run", language)]
    return pytest.mark.parametrize("example", chosen, ids=lambda example: example.page)


@pytest.fixture
def shop(home, request, example):
    """The repository in which the example's sessions run. They answer every question."""
    folder = fixtures.repository(home, home.folder("home/shop"))
    if names := example.given.split():
        claude, model = map(request.getfixturevalue, ("claude", "model"))
        model.on("its sender waits for your answer", reply_with("All is well"), times=len(names))
        claude.trust(folder)
        for name in names:
            claude.start("--name", name, cwd=folder)
    return folder


@pytest.fixture
def machines():
    with closing(Machines()) as made:
        yield made


def shell(home, command, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    child = home.spawn("bash", "-c", command, **pipes, **options)
    return child.communicate()[0].decode(), child.returncode


def succeeds(home, command, **options):
    printed, status = shell(home, command, **options)
    assert status == 0, f"{command}\n{printed}"
    return printed


@of_language("console")
def test_an_example_prints_what_it_shows(home, shop, example):
    for command, shown in exchanges_in(example.text):
        assert steady(shell(home, command)[0]) == steady(shown), command


@of_language("sh")
def test_each_command_succeeds(home, shop, example):
    for name in _MAILBOXES:
        home.text("--as", name, "whoami")
    for number, command in enumerate(commands_in(example.text)):
        if re.match(r"[^#]* ADDRESS\b", command):
            command = command.replace(" ADDRESS", f" {fixtures.running(home, cwd=shop).id}", 1)
        if re.match(r"[^#]* ID\b", command):
            home.text("policy", "hold", "--session", "lead")
            held = send(home, "lead", "May I?", sender=f"asker-{number}")  # not yet approved
            command = command.replace(" ID", f" {held}", 1)
        succeeds(home, command, cwd=shop)


@of_language("python")
def test_a_program_prints_what_its_comments_show(home, shop, example):
    home.text("profile", "desk")
    home.text("--as", "reviewer", "whoami")
    program = home.spawn(sys.executable, "-c", example.text, cwd=shop, stdout=subprocess.PIPE)
    printed = program.communicate()[0].decode().splitlines()
    shown = re.findall(r"# (.*)", example.text)
    assert (program.returncode, bool(shown)) == (0, True)
    assert set(shown) <= set(printed)


def serve(machine, command):
    """Start the hub of an example on loopback, and give the invite that it prints."""
    address = f"127.0.0.1:{free_port()}"
    command = re.sub(r"(0\.0\.0\.0|hub\.example\.com):8470", address, command)
    hub = machine.spawn("bash", "-c", f"exec {command}", stdout=subprocess.PIPE, text=True)
    return next(found[0] for line in hub.stdout if (found := re.match(_INVITE, line)))


def test_two_machines_join_a_space(request, machines):
    server, laptop, desk = (machines.new() for _ in range(3))
    places = {"server": server, "laptop": laptop, "other": desk, "either": laptop}
    for command in commands_in(run_by(request)):
        if command.startswith("#"):
            machine = next(each for word, each in places.items() if word in command)
            if "either" in command:
                desk.open("billing")
                reader = desk.spawn("peerpost", "--as", "billing", "inbox", "--wait", 60)
        elif "hub serve" in command:
            invite = serve(machine, command)
        else:
            printed = succeeds(machine, re.sub(_INVITE, invite, command))
            invite = next(iter(re.findall(_INVITE, printed)), invite)
    assert (printed.split()[0], reader.wait()) == ("collected", 0)
    until(lambda: query(desk, "SELECT state FROM mail") == [("seen",)])


def test_an_outsider_is_told_which_grant_it_needs(request, machines):
    hub = "peerpost hub serve --listen 0.0.0.0:8470 --org northwind --space platform"
    desk = machines.new("desk", serve(machines.new(), hub))
    desk.open("billing")
    link, outsider = desk.json("space", "link")["link"], machines.new()
    did = outsider.json("profile")["did"]
    for command, shown in exchanges_in(run_by(request)):
        printed = shell(outsider, re.sub(_INVITE, link, command))[0]
        assert printed.replace(did, "did:key:z6Mk…").split() == shown.split(), command


def test_an_operator_starts_a_hub(request, machines):
    (command,) = commands_in(run_by(request))
    assert machines.new("desk", serve(machines.new(), command)).space == "platform.northwind"
