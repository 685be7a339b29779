"""Names as people give them in the real client."""

import pytest

from tests.rig.model import Call
from tests.rig.scripts import listed, notes, seen, send
from tests.rig.waiting import until


@pytest.fixture
def api(claude):
    window = claude.start("--name", "api")
    window.turn("hello")
    return window


def test_a_session_learns_who_it_is_by_tool_and_by_command(api, model, home):
    address = listed(home, api.id)["nickname"]
    model.on("who am i", Call("whoami"), Call("Bash", command="peerpost whoami --json"))
    api.submit("who am i")
    by_tool = api.got(f"session id {api.id}").fresh
    assert by_tool.startswith(f"{address} (you)")
    assert '"you": true' in api.got(f'"id": "{api.id}"').fresh


def test_a_rename_works_at_once_and_the_old_name_for_a_day(api, home):
    api.submit("/rename Gateway Crème")
    until(lambda: api.record()["name"] != "api")
    assert seen(home, send(home, "gateway-creme", "to the new name"))["to"]["id"] == api.id
    assert "gateway-creme" in notes(seen(home, send(home, "api", "to the old name")))["renamed"]
    api.got("The name api works until")


def test_a_running_sessions_name_is_not_taken(api, claude, model, home):
    second = claude.start("--name", "api")
    assert listed(home, second.id)["nickname"] is None
    model.on("pick another", Call("set_name", name="api"), Call("set_name", name="api two"))
    assert api.id in second.turn("pick another").fresh.partition("The name api belongs to")[2]
    second.got("name-held")
    second.got("You are now api-two.")
    assert seen(home, send(home, "api", "for the first"))["to"]["id"] == api.id


def test_a_fork_takes_neither_name_nor_mail(api, claude, home):
    api.submit("/rename core")
    until(lambda: listed(home, api.id)["nickname"].startswith("core."))
    api.kill()
    message_id = send(home, "core", "for the parent")
    fork = claude.resume(api.id, "--fork-session")
    assert "for the parent" not in fork.turn("in the fork").text
    fork.quit()
    claude.resume(fork.id).turn("in the fork again")
    assert listed(home, fork.id)["nickname"] is None
    assert listed(home, api.id, "--all")["nickname"].startswith("core.")
    assert home.delivery(message_id)["state"] == "queued"


def test_after_clear_the_name_moves_and_mail_stays_until_adopted(api, model, home):
    old = api.id
    left = send(home, "api", "from before", "--quiet")
    api.submit("/clear")
    api.follow()
    until(lambda: (listed(home, api.id) or {}).get("nickname"))
    (delivery,) = home.json("send", old, "to the old id")["deliveries"]
    assert (delivery["state"], delivery["to"]["id"]) == ("queued", old)
    assert api.id in notes(delivery)["cleared"]
    assert seen(home, send(home, "api", "to the window"))["to"]["id"] == api.id
    api.wait_idle()
    assert "from before" not in api.turn("what waits").text
    assert "inbox with adopt" in api.requests()[-1].text

    model.on("take it over", Call("inbox", adopt=True))
    api.submit("take it over")
    delivery = seen(home, left)
    assert delivery["to"]["id"] == api.id
    assert old in notes(delivery)["adopted"]


def test_the_courier_follows_branch_and_resume_and_no_mail_crosses(api, model, home):
    parent = api.id
    api.submit("/branch")
    api.follow()
    branch = api.id
    until(lambda: listed(home, parent) is None)
    for_parent = send(home, "api", "for the parent")
    seen(home, send(home, branch, "for the branch"))
    assert home.delivery(for_parent)["state"] == "queued"
    api.wait_idle()
    api.submit(f"/resume {parent}")
    api.follow()
    assert seen(home, for_parent)["to"]["id"] == parent
    assert not model.answered_with(branch, "for the parent")
    assert not model.answered_with(parent, "for the branch")
    assert listed(home, branch, "--all")["nickname"] is None
