"""Real clients on separate machines. The model's log is the truth about what each was given."""

import json

import pytest

from tests.rig.audit import assert_receipts_are_true, text_given
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.driving import drivers
from tests.rig.model import Call
from tests.rig.scripts import message_ids, notes, reply_with, seen
from tests.rig.spaces.hubs import Hub
from tests.rig.waiting import stays, until

_TOOL_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output", "tool")


@pytest.fixture
def install(machines, model):
    made = []

    def on(machine, driver=ClaudeCode):
        made.append((machine, client := driver(machine, model)))
        client.install()
        return client

    yield on
    for machine, client in made:
        client.close()
        assert_receipts_are_true(machine, model)


def outside_tool_results(value):
    if isinstance(value, dict):
        is_result = value.get("type") in _TOOL_RESULTS or value.get("role") == "tool"
        return [] if is_result else [*map(outside_tool_results, value.values())]
    return [*map(outside_tool_results, value)] if isinstance(value, list) else value


def assert_only_in_tool_results(window, text):
    assert any(text in request.text for request in window.requests())
    for request in window.client.model.log:
        if request.session_id == window.id:
            assert text not in json.dumps(outside_tool_results(request.body))


def reachable(machine, address):
    """The session as another machine sees it, once it is published."""
    until(lambda: machine.run("show", address).returncode == 0)
    return machine.json("show", address)


def test_sessions_of_two_organizations_exchange_a_question_and_its_answer(
    home, hub, machines, install, model
):
    theirs = Hub(home, None, "--org", "northwind", "--space", "platform")
    desk, laptop = (
        machines.new("desk", theirs.invite),
        machines.new("laptop", hub.new_organization()),
    )
    laptop.json("space", "add", desk.json("space", "link")["link"])
    billing = install(desk).start("--name", "billing")
    alice = install(laptop).start("--name", "alice")
    address, question = "billing.desk@platform.northwind", "Which port does the gateway use?"
    reachable(laptop, address)
    ask = Call("send", to=address, text=question, ask=True)

    model.on("first try", Call("who", space="platform.northwind"), ask, session=alice.id)
    alice.submit("first try")
    assert address in alice.got(f"peerpost space grant {laptop.did} guest").text
    alice.wait_idle()

    desk.json("space", "grant", laptop.did, "guest")
    model.on("second try", ask, session=alice.id)
    model.on("outside your Space", Call("inbox"), reply_with("it is 8443"), session=billing.id)
    model.on("outside your Space", Call("inbox"), session=alice.id)
    alice.submit("second try")
    (asked,) = message_ids(billing.got(question).fresh)
    (answer,) = message_ids(alice.got("it is 8443").fresh)
    assert f"from alice.laptop@{laptop.space} " in billing.got(question).fresh
    for machine, message, window, other in (
        (laptop, asked, billing, desk),
        (desk, answer, alice, laptop),
    ):
        delivery = seen(machine, message)
        assert (delivery["evidence"], delivery["to"]["id"]) == (
            "transcript",
            f"{other.did}/{window.id}",
        )
    assert_only_in_tool_results(billing, question)
    assert_only_in_tool_results(alice, "it is 8443")

    desk.json("space", "revoke", laptop.did)
    alice.wait_idle()
    model.on("third try", ask, session=alice.id)
    alice.submit("third try")
    until(lambda: alice.requests()[-1].text.count(f"space grant {laptop.did}") == 2)


@pytest.mark.parametrize("driver", drivers().values(), ids=drivers().keys())
def test_each_client_gets_a_members_mail_and_reads_a_guests(
    driver, any_hub, machines, install, model
):
    laptop, desk = machines.colleagues(any_hub)
    guest = machines.new("visitor", laptop.invite("--role", "guest"))
    client = install(desk, driver)
    window = client.start()
    window.turn("good morning")
    desk.json("name", "worker", "--session", window.address)
    assert reachable(laptop, "worker.desk")["client"] == client.name
    for other in (laptop, guest):
        desk.json("policy", "accept", "--from", other.did)

    def deliver(machine, address, text):
        sent = machine.send(address, text)["id"]
        if not client.traits.wakes:
            desk.reaches(sent, "queued")
            window.submit(f"carry on with {sent}")
        assert seen(machine, sent)["evidence"] == client.traits.evidence
        assert text_given(model, window.address, sent) == text
        assert machine.read("ann")[0]["reply_to"] == sent
        window.wait_idle()

    model.on("from a member", reply_with("noted"), session=window.id)
    deliver(laptop, "worker.desk", "from a member")
    model.on("outside your Space", Call("inbox"), reply_with("noted"), session=window.id)
    deliver(guest, f"worker.desk@{desk.space}", "words of a guest")
    assert_only_in_tool_results(window, "words of a guest")


def test_a_stopped_session_keeps_its_name_and_a_bypassing_one_holds_until_the_profile_is_accepted(
    any_hub, machines, install
):
    laptop, desk = machines.colleagues(any_hub)
    claude = install(desk)
    window = claude.start("--name", "api")
    window.turn("good morning")
    window.submit("/rename billing")
    until(lambda: reachable(laptop, "billing.desk")["state"] == "running")
    window.kill()
    until(lambda: reachable(laptop, "billing.desk")["state"] == "stopped")
    assert (
        laptop.refusal("send", "billing.desk", "no", "--if-stopped", "refuse")["code"] == "stopped"
    )
    queued = laptop.send("api.desk", "for when you are back", "--expires", "1h")
    assert {"stopped", "renamed"} <= notes(queued).keys()

    desk.json("policy", "accept")  # accepting everyone accepts no other profile
    window = claude.resume(window.id, "--dangerously-skip-permissions")
    laptop.reaches(queued["id"], "held")
    stays(lambda: not claude.model.answered_with(window.id, "when you are back"), 1)
    desk.json("policy", "accept", "--from", laptop.did)
    window.got("for when you are back")
    seen(laptop, queued["id"])

    window.wait_idle()
    asked = laptop.json("--as", "ann", "ask", "billing.desk", "and now?", "--wait", 60)
    assert (asked["replies"], "unanswered" in notes(asked["deliveries"][0])) == ([], True)


def test_after_clear_the_name_moves_and_the_receipt_names_who_adopted_the_mail(
    any_hub, machines, install, model
):
    laptop, desk = machines.colleagues(any_hub)
    claude = install(desk)
    window = claude.start("--name", "billing")
    model.on("try to invite", claude.shell("peerpost space invite"), session=window.id)
    window.submit("try to invite")
    assert "peerpost://" not in window.got("Inviting is for people").text
    window.wait_idle()
    first = reachable(laptop, "billing.desk")["id"]
    window.submit("/clear")
    window.follow()
    heir = f"{desk.did}/{window.id}"
    until(lambda: reachable(laptop, "billing.desk")["id"] == heir)
    until(lambda: reachable(laptop, first)["state"] == "stopped")
    sent = laptop.send(first, "for the old id")
    assert heir in notes(sent)["cleared"]
    desk.reaches(sent["id"], "queued")
    model.on("take it over", Call("inbox", adopt=True), session=window.id)
    window.submit("take it over")
    delivery = seen(laptop, sent["id"])
    assert (delivery["to"]["id"], "adopted" in notes(delivery)) == (heir, True)
