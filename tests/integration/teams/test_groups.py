"""`+repo` and named groups."""

import pytest

from tests.rig import fixtures
from tests.rig.teams import inside, mailboxes, states


def reached(receipt):
    return {d["to"]["nickname"].partition(".")[0]: d["state"] for d in receipt["deliveries"]}


def test_repo_is_the_running_sessions_of_all_its_worktrees_but_the_sender(home):
    shop = fixtures.repository(home, home.project)
    fixtures.git(home, shop, "worktree", "add", "../refunds")
    lead = fixtures.running(home, "lead")
    fixtures.running(home, "api", cwd=home.base / "refunds")
    fixtures.running(home, "web", cwd=home.folder("shop/web"))
    fixtures.running(home, "blog", cwd=fixtures.repository(home, home.folder("blog")))
    fixtures.stopped(home, "parked")
    mailboxes(home, "ci")
    assert set(reached(home.json("send", "+repo", "hi", **inside(lead)))) == {"api", "web"}
    assert set(reached(home.json("send", "+repo", "hi"))) == {"lead", "api", "web"}
    assert home.refusal("send", "+repo", "hi", cwd=home.folder("empty"))["code"] == "empty-group"


def test_a_named_group_follows_ids_and_has_a_delivery_for_each_member(home):
    api = fixtures.running(home, "api")
    fixtures.stopped(home, "parked")
    mailboxes(home, "ci")
    home.text("group", "add", "crew", "api,parked", "ci")
    home.text("name", "backend", "--session", api.id)
    fixtures.running(home, "api")
    receipt = home.json("send", "+crew,backend", "hi")
    assert reached(receipt) == dict.fromkeys(["backend", "parked", "ci"], "queued")

    (left,) = home.json("group", "remove", "+crew", "parked")["groups"]
    assert (left["name"], len(left["members"])) == ("+crew", 2)
    assert home.json("group", "remove", "crew") == {"groups": []}
    assert "There is no group +crew" in home.refusal("send", "+crew", "hi")["message"]


def test_a_member_that_refuses_is_shown_in_the_receipt_and_stops_nobody_elses(home):
    mailboxes(home, "api", "web")
    home.text("group", "add", "crew", "api", "web")
    home.text("policy", "refuse", "--session", "web")
    assert reached(home.json("send", "+crew", "hi")) == {"api": "queued", "web": "refused"}
    assert home.json("--as", "web", "inbox")["messages"] == []


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["add", "repo", "api"], "bad-name"),
        (["add", "Crew Two", "api"], "bad-name"),
        (["add", "crew", "web", "nobody"], "unknown-address"),
        (["remove", "crew", "api", "web"], "not-a-member"),
        (["remove", "other"], "unknown-address"),
    ],
)
def test_a_bad_change_is_refused_whole(home, arguments, code):
    mailboxes(home, "api", "web")
    home.text("group", "add", "crew", "api")
    assert home.refusal("group", *arguments)["code"] == code
    (crew,) = home.json("group")["groups"]
    assert [each["nickname"].partition(".")[0] for each in crew["members"]] == ["api"]
    assert states(home) == {}
