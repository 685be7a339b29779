"""One supervisor directs a worker in each other client, and need not know which is which."""

from contextlib import ExitStack, closing

from tests.rig.driving import drivers
from tests.rig.model import Call
from tests.rig.scripts import message_ids, reply_with, seen

_WORKERS = {"backend": "codex", "frontend": "pi", "docs": "goose", "tests": "opencode"}


def test_a_supervisor_hands_work_to_each_other_client_and_gets_every_reply(claude, home, model):
    with ExitStack() as stack:
        workers = {}
        for nickname, name in _WORKERS.items():
            client = stack.enter_context(closing(drivers()[name](home, model)))
            client.install()
            workers[nickname] = window = client.start()
            window.turn("good morning")
            home.text("name", nickname, "--session", window.address)
            model.on(f"mend the {nickname}", reply_with(f"{nickname} is mended"), session=window.id)

        supervisor = claude.start("--name", "supervisor")
        tasks = [Call("send", to=nickname, text=f"mend the {nickname}") for nickname in workers]
        model.on("share out the work", *tasks, session=supervisor.id)
        supervisor.turn("share out the work")
        supervisor.got("--always")
        for nickname in workers:
            home.run("approve", "--session", nickname, "--always")  # those that act unasked
        assert "Goose cannot be woken" in home.text("who")
        workers["docs"].submit("carry on")

        for nickname, window in workers.items():
            (task,) = message_ids(window.got(f"mend the {nickname}").text)
            assert seen(home, task)["to"]["client"] == _WORKERS[nickname]
            heard = supervisor.got(f"{nickname} is mended").text
            (header,) = [line for line in heard.splitlines() if f"in answer to {task}" in line]
            assert f"from {nickname}." in header
            assert home.json("status", message_ids(header)[0])["from"]["id"] == window.address
            assert seen(home, message_ids(header)[0])["to"]["id"] == supervisor.id
