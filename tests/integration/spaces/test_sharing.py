"""A Space sees what is shared, and its hub learns nothing of the rest."""

import pytest

from peerpost.hub import tables
from tests.rig import fixtures
from tests.rig.scripts import notes, query
from tests.rig.waiting import until


def repository(machine, name):
    return fixtures.repository(machine, machine.folder(name))


def listed(admin, profile="desk"):
    listings = admin.directory(admin.space, stopped=True)
    return {each.card.id: each.card for each in listings if each.profile_name == profile}


def all_that_it_holds(hub):
    return repr([hub.sql(f"SELECT * FROM {name}") for name in tables.metadata.tables])


def test_the_hub_learns_of_mailboxes_and_of_the_repository_that_was_joined_in(hub, admin, machines):
    desk = machines.new()
    shop, payroll = repository(desk, "shop"), repository(desk, "pay roll")
    fixtures.git(desk, payroll, "switch", "-c", "layoffs")
    fixtures.git(desk, shop, "worktree", "add", worktree := desk.base / "hotfix")
    shared = {
        fixtures.running(desk, "api", cwd=worktree).id,
        fixtures.stopped(desk, cwd=desk.folder("shop/docs")),
    }
    salaries = fixtures.running(desk, "salaries", cwd=payroll)
    private = {salaries.id, fixtures.stopped(desk, cwd=payroll)}
    desk.json("profile", "desk")
    moved = desk.json("--as", "moved", "whoami", cwd=payroll)["id"]
    desk.json("--as", "moved", "whoami", cwd=shop)
    cron = desk.json("--as", "cron", "whoami", cwd=payroll)["id"]

    assert f"the sessions in {shop}" in desk.text("space", "join", admin.new_invite(), cwd=worktree)
    until(lambda: listed(admin).keys() == {*shared, moved, cron}, explain=lambda: listed(admin))
    assert listed(admin)[moved].details.cwd == str(shop)

    def assert_hub_knows_nothing():
        held = all_that_it_holds(hub)
        secrets = ("pay roll", "pay-roll", "layoffs", "salaries", *private)
        assert [each for each in secrets if each in held] == []

    assert_hub_knows_nothing()

    # Whoever knows its id all the same is told what a wrong id is told.
    to = desk.json("profile")["did"]
    admin.post([admin.parcel(to, session=salaries.id)])
    assert until(lambda: query(desk, "SELECT reason FROM arrivals")) == [("unknown-address",)]

    unlisted = desk.json("name", "salaries", "--session", salaries.id)
    assert unlisted["remote_address"] is None
    assert desk.paste(unlisted["remote_why"])["shared"] == [str(payroll), str(shop)]
    until(lambda: private <= listed(admin).keys())
    assert listed(admin)[cron].details.branch == "layoffs"

    desk.json("space", "unshare", payroll)
    until(lambda: not desk.json("space", "share")["pending"])
    assert_hub_knows_nothing()
    assert listed(admin).keys() == {*shared, moved, cron}


@pytest.mark.parametrize(
    ("place", "reason"),
    [("plain", "in no git repository"), ("home", "whole home folder"), ("vault", "is isolated")],
)
def test_a_join_says_why_it_shares_no_folder(boss, machines, place, reason):
    desk = machines.new()
    desk.json("profile", "desk")
    folder = desk.folder(f"{place}/notes")
    if place != "plain":
        repository(desk, place)
    (desk.state / "config.toml").write_text(f'isolated_repos = ["{desk.base}/vault"]')
    fixtures.running(desk, "api", cwd=folder)
    assert reason in desk.text("space", "join", boss.new_invite(), cwd=folder)
    mailbox = desk.open("ann")["id"]
    assert listed(boss).keys() == {mailbox}


def test_what_is_or_may_be_isolated_is_never_shared(boss, machines):
    desk = machines.new()
    shop, vault = repository(desk, "shop"), repository(desk, "vault")
    api, keys = fixtures.running(desk, "api", cwd=shop), fixtures.running(desk, "keys", cwd=vault)
    old = fixtures.stopped(desk, cwd=shop)
    gone = fixtures.stopped(desk, cwd=desk.base / "removed-worktree")
    desk.join("desk", boss.new_invite(), "--share", "*")
    until(lambda: listed(boss).keys() == {api.id, keys.id, old, gone})

    settings = desk.state / "config.toml"
    settings.write_text(f'isolated_repos = ["{vault}"')
    until(lambda: not listed(boss))
    assert "line 1" in desk.text("space", "share")
    boss.post([boss.parcel(desk.did, session=api.id)])
    assert until(lambda: query(desk, "SELECT state FROM arrivals")) == [("refused",)]

    settings.write_text(f'isolated_repos = ["{vault}"]\nhistory_days = "a fault elsewhere"')
    desk.json("--as", "inside", "whoami", cwd=vault)
    until(lambda: listed(boss).keys() == {api.id, old})
    assert "isolated_repos" in desk.refusal("space", "share", vault)["message"]


@pytest.mark.slow
def test_sharing_is_exact_and_ends_with_the_space(boss, machines):
    desk, invite = machines.new(), boss.new_invite()
    shop = repository(desk, "shop")
    assert desk.refusal("space", "share", shop)["code"] == "not-joined"
    assert desk.refusal("space", "join", invite, "--share", "typo")["code"] == "bad-path"
    web = fixtures.running(desk, "web", cwd=desk.folder("shop/web"))
    fixtures.running(desk, "hooks", cwd=desk.folder("shop/webhooks"))
    desk.join("desk", invite, "--share", "web")
    until(lambda: listed(boss).keys() == {web.id})

    assert desk.refusal("space", "unshare", "wbe")["code"] == "bad-path"
    desk.json("space", "share", "*")
    wider = desk.refusal("space", "unshare", "web")
    assert wider["code"] == "still-shared"
    assert desk.paste(wider["message"])["shared"] == []

    desk.json("space", "share", ".")
    in_a_session = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": web.id}
    assert "for people" in desk.refusal("space", "share", "*", env=in_a_session)["message"]
    desk.json("space", "leave")
    assert desk.json("space", "join", boss.new_invite(), cwd=desk.path)["shared"] == []


@pytest.mark.slow
def test_a_session_that_is_not_shared_writes_out_and_takes_only_answers(any_hub, machines):
    laptop, desk = machines.colleagues(any_hub)
    laptop.open("ann")
    salaries = fixtures.running(desk, "salaries", cwd=desk.folder("payroll"))
    inside = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": salaries.id}
    desk.json("send", "ann.laptop", "which port?", env=inside)
    (question,) = laptop.read("ann")
    assert question["from"]["nickname"] == "salaries.desk"
    assert "payroll" not in repr(question)

    for address in ("salaries.desk", question["from"]["id"]):
        assert question["id"] in laptop.refusal("send", address, "unasked")["message"]
    answer = laptop.json("--as", "ann", "reply", question["id"], "8443")
    assert "unreachable" not in notes(answer["deliveries"][0])
    desk.reaches(answer["id"], "queued")
    assert salaries.id not in all_that_it_holds(any_hub)
