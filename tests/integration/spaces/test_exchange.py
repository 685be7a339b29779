"""Mail between the mailboxes of real profiles, through a real hub."""

import subprocess

import pytest

from tests.rig.home import PEERPOST
from tests.rig.scripts import notes, query, seen
from tests.rig.spaces.hubs import Hub
from tests.rig.waiting import until


def test_each_form_of_address_reaches_the_session_and_the_receipt_comes_back(hub, machines):
    laptop, desk = machines.colleagues(hub)
    billing = desk.open("billing")
    assert billing["remote_address"] == f"billing.desk@{desk.space}"
    assert billing["did"] == f"{desk.did}/{billing['id']}"
    forms = ["billing.desk", "billing.desk@platform", billing["remote_address"], billing["did"]]
    forms.append(billing["handle"])
    sent = [laptop.send(form, f"to {form}\n ünï 語") for form in forms]
    assert {(each["state"], each["to"]["id"]) for each in sent} == {("queued", billing["did"])}
    got = desk.read("billing", len(forms))
    assert [(m["id"], m["body"]) for m in got] == [
        (each["id"], f"to {form}\n ünï 語") for each, form in zip(sent, forms, strict=True)
    ]
    assert got[0]["from"]["nickname"] == "ann.laptop"
    assert seen(laptop, sent[-1]["id"])["evidence"] == "ack"
    assert "collected" in laptop.text("status", sent[0]["id"])
    assert [each["nickname"] for each in laptop.json("who", "--all")["sessions"]] == [
        "terminal.laptop",
        "ann.laptop",
    ]


@pytest.mark.slow
def test_an_ask_to_another_organization_needs_a_role_and_its_answer_does_not(
    home, hub, new_database, machines
):
    theirs = Hub(home, new_database(), "--org", "northwind", "--space", "platform")
    desk, laptop = (
        machines.new("desk", theirs.invite),
        machines.new("laptop", hub.new_organization()),
    )
    address = desk.open("billing")["remote_address"]
    assert laptop.refusal("send", address, "hi")["code"] == "unknown-space"
    old_link = desk.json("space", "link")["link"]
    assert "space add" in laptop.refusal("space", "join", old_link)["message"]
    link = desk.json("space", "link", "--replace")["link"]
    for useless in (old_link, link.rpartition("/")[0], desk.invite()):
        assert not laptop.json("space", "add", useless)["may_list"]
    assert "contact link" in laptop.refusal("who", "--space", "platform.northwind")["message"]
    laptop.json("space", "add", link)
    listed = laptop.json("who", "--space", "platform.northwind")["sessions"]
    (billing,) = [each for each in listed if each["nickname"] == address]
    assert (billing["state"], billing["cwd"], billing["handle"]) == ("running", None, billing["id"])
    assert billing["age_s"] < 45

    refusal = laptop.refusal("send", address, "hi")
    assert refusal["code"] == "not-allowed"
    assert query(laptop, "SELECT count(*) FROM messages") == [(0,)]
    desk.text(*refusal["message"].split("`")[1].split()[1:])
    asking = laptop.spawn(
        *(PEERPOST, "--as", "ann", "ask", address, "port?", "--wait", 60), stdout=subprocess.PIPE
    )
    (question,) = desk.read("billing")
    assert question["from"]["nickname"] == f"ann.laptop@{laptop.space}"
    assert question["from"]["handle"] == question["from"]["id"]
    answer = desk.json("--as", "billing", "reply", question["id"], "8443")
    assert b"8443" in asking.communicate(timeout=60)[0]
    seen(desk, answer["id"])
    seen(laptop, question["id"])
    assert desk.refusal("send", question["from"]["id"], "unasked")["code"] == "unknown-address"

    desk.json("space", "revoke", laptop.did)
    assert laptop.refusal("send", address, "hi")["code"] == "not-allowed"
    assert laptop.refusal("--as", "ann", "reply", answer["id"], "hi")["code"] == "not-allowed"
    assert [row["action"] for row in desk.json("space", "audit")["audit"]][-2:] == [
        "grant",
        "revoke",
    ]


@pytest.mark.slow
def test_another_space_of_the_organization_is_short_to_write_and_needs_a_grant(hub, machines):
    laptop = machines.new("laptop", hub.new_organization())
    laptop.json("space", "create", "ops")
    pager = machines.new("pager", laptop.invite("--space", "ops"))
    laptop.open("ann")
    pager.open("alerts")
    assert laptop.refusal("send", "alerts.pager", "hi")["code"] == "unknown-address"
    laptop.send("alerts.pager@ops", "from its admin")
    assert pager.read("alerts")[0]["from"]["nickname"] == f"ann.laptop@{laptop.space}"
    assert pager.refusal("send", "ann.laptop@platform", "hi")["code"] == "not-allowed"
    pager.json("space", "join", laptop.invite("--role", "guest"))
    pager.send("ann.laptop@platform", "as a guest")
    assert laptop.read("ann")[0]["body"] == "as a guest"
    assert pager.open("alerts")["remote_address"] == f"alerts.pager@{pager.space}"


@pytest.mark.slow
def test_names_keep_their_grace_and_say_when_they_have_moved(hub, machines):
    laptop, desk = machines.colleagues(hub)
    first = desk.open("api")
    wrong = laptop.refusal("send", "apii.desk", "hi")
    assert (wrong["code"], wrong["candidates"][0]["nickname"]) == ("unknown-address", "api.desk")
    assert "write api.desk" in laptop.refusal("send", "API.desk", "hi")["message"]
    laptop.send("api.desk", "one")
    desk.json("--as", "api", "name", "billing")
    desk.open("billing")
    renamed = laptop.send("api.desk", "two")
    assert renamed["to"]["id"] == first["did"]
    assert "is now billing.desk" in notes(renamed)["renamed"]
    second = desk.open("spare")
    desk.json("--as", "spare", "name", "api")
    desk.open("spare")
    moved = laptop.send("api.desk", "three")
    assert first["did"] in notes(moved)["moved"]
    assert moved["to"]["id"] == second["did"]
    assert [m["body"] for m in desk.read("billing", 2)] == ["one", "two"]
    assert [m["body"] for m in desk.read("spare")] == ["three"]


@pytest.mark.slow
def test_a_held_profile_name_is_explained_and_registered_once_it_is_free(hub, machines):
    laptop, twin = machines.new("laptop", hub.new_organization()), machines.new()
    twin.json("profile", "laptop")
    assert "space join" in twin.json("whoami")["remote_why"]
    invite = laptop.invite()
    assert twin.refusal("space", "join", invite)["code"] == "name-held"
    twin.join("desk", invite)
    twin.open("api")
    twin.json("profile", "laptop")

    def me():
        return twin.json("--as", "api", "whoami")

    until(lambda: "Another profile is called laptop" in me()["remote_why"])
    assert me()["remote_address"] == f"api.desk@{twin.space}"
    until(lambda: laptop.kill_link() or not laptop.link_pid())  # as it ends by itself when idle
    laptop.json("profile", "office")
    until(lambda: me()["remote_address"] == f"api.laptop@{twin.space}")
    # Here `laptop` is an earlier name of this profile, and there it is the twin's.
    laptop.open("api")
    assert laptop.refusal("send", "api.laptop", "which?")["code"] == "ambiguous"


@pytest.mark.slow
def test_the_directory_marks_the_caller_and_shows_members_the_folders(hub, machines):
    laptop, desk = machines.colleagues(hub)
    desk.open("billing")
    laptop.open("ann")
    listed = laptop.json("--as", "ann", "who", "--space", "platform")["sessions"]
    assert [(each["nickname"], each["you"], each["cwd"]) for each in listed] == [
        ("ann.laptop", True, str(laptop.project)),
        ("billing.desk", False, str(desk.project)),
    ]
    assert "as of" in laptop.text("who", "--space", "platform")
    assert laptop.json("show", "billing.desk")["client"] == "mailbox"
    members = laptop.json("space", "members")["members"]
    assert [(each["name"], each["role"], each["did"]) for each in members] == [
        ("laptop", "admin", laptop.did),
        ("desk", "member", desk.did),
    ]
    own = laptop.open("own")
    for address in (own["remote_address"], own["did"]):
        assert laptop.send(address, "to myself")["to"]["id"] == own["id"]
    desk.json("space", "leave")
    assert laptop.refusal("send", "billing.desk", "hi")["code"] == "unknown-address"
    assert desk.json("whoami")["remote_address"] is None
    until(lambda: desk.link_pid() is None)
