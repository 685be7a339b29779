"""accept, hold and refuse; and repositories that are kept apart."""

import pytest

from tests.rig import fixtures
from tests.rig.scripts import listed, notes, send
from tests.rig.teams import inside, mailboxes, states


def bodies(home, name):
    return [each["body"] for each in home.json("--as", name, "inbox")["messages"]]


def test_the_most_specific_rule_decides(home):
    mailboxes(home, "deploy", "web", "lead", "intern")
    home.text("policy", "hold", "--session", "deploy")
    home.text("policy", "accept", "--session", "deploy", "--from", "lead")
    home.text("policy", "refuse", "--from", "intern")
    for sender in ("lead", "web"):
        send(home, "deploy", f"from {sender}", sender=sender)
    for to in ("deploy", "web"):
        error = home.refusal("--as", "intern", "send", to, "from intern")
        assert (error["code"], "peerpost policy" in error["message"]) == ("not-allowed", True)
    assert list(states(home).values()) == ["queued", "held"]
    assert bodies(home, "deploy") == ["from lead"]
    assert len(home.json("policy")["policies"]) == 3


def test_held_mail_names_its_release_and_a_denial_is_told_to_the_sender(home):
    deploy, _ = mailboxes(home, "deploy", "web")
    home.text("policy", "hold")
    first, second = (send(home, "deploy", text, sender="web") for text in ("first", "second"))
    assert f"peerpost approve {first}" in notes(home.delivery(first))["held"]
    assert "2 messages held" in listed(home, deploy)["remarks"][0]
    assert [each["body"] for each in home.json("approve")["receipts"]] == ["first", "second"]
    home.text("approve", first)
    home.text("deny", second)
    assert bodies(home, "deploy") == ["first"]
    (notice,) = home.json("--as", "web", "inbox")["notices"]
    assert f"{second} to deploy" in notice["text"]


@pytest.mark.parametrize(("rule", "state"), [("default", "queued"), ("refuse", "refused")])
def test_a_new_rule_applies_to_mail_that_waits(home, rule, state):
    mailboxes(home, "deploy")
    home.text("policy", "hold", "--session", "deploy")
    message = send(home, "deploy", "hi")
    home.text("policy", rule, "--session", "deploy")
    assert home.delivery(message)["state"] == state


def test_a_session_can_change_no_rule_and_release_nothing(home):
    deploy = fixtures.running(home, "deploy")
    home.text("policy", "hold")
    message = send(home, "deploy", "hi")
    for command in ("policy accept", f"approve {message}", "config isolated_repos []"):
        assert home.refusal(*command.split(), **inside(deploy))["code"] == "not-allowed"
    assert home.delivery(message)["state"] == "held"


@pytest.fixture
def sessions(home):
    shop, blog, wiki = (
        fixtures.repository(home, home.folder(name)) for name in ("shop", "blog", "wiki")
    )
    fixtures.git(home, shop, "worktree", "add", "../refunds")
    places = {"shop": shop, "refunds": home.base / "refunds", "blog": blog, "wiki": wiki}
    return {name: fixtures.running(home, name, cwd=cwd) for name, cwd in places.items()}


def passes(home, sessions, sender, to, *flags):
    done = home.run(*flags, "send", to, "hi", **inside(sessions[sender]))
    assert done.returncode == 0 or (done.returncode, "isolated_repos" in done.stderr) == (3, True)
    return done.returncode == 0


def test_an_isolated_repository_exchanges_no_mail_with_others(home, sessions):
    assert passes(home, sessions, "blog", "shop")
    home.text("config", "isolated_repos", ".")
    assert not passes(home, sessions, "blog", "shop")
    assert not passes(home, sessions, "refunds", "blog")
    assert not passes(home, sessions, "blog", "shop", "--as", "disguise")
    assert len(states(home)) == 1
    assert passes(home, sessions, "refunds", "shop")
    assert passes(home, sessions, "blog", "wiki")
    assert home.refusal("show", "shop", **inside(sessions["blog"]))["code"] == "not-allowed"

    home.text("config", "isolated_repos", "*")
    assert not passes(home, sessions, "blog", "wiki")
    assert passes(home, sessions, "refunds", "shop")


def test_a_group_does_not_get_around_it(home, sessions):
    home.text("config", "isolated_repos", ".")
    home.text("group", "add", "all", *sessions)
    deliveries = home.json("send", "+all", "hi", **inside(sessions["blog"]))["deliveries"]
    assert [each["state"] for each in deliveries] == ["refused", "refused", "queued"]
    assert "is isolated" in notes(deliveries[0])["refused"]


def test_a_person_and_their_script_can_write_in_and_be_answered(home, sessions):
    home.text("config", "isolated_repos", ".")
    elsewhere = home.folder("scripts")
    home.json("--as", "script", "whoami", cwd=elsewhere)
    assert not passes(home, sessions, "shop", "script")
    home.json("--as", "script", "send", "shop", "status?", cwd=elsewhere)
    home.json("send", "shop", "status?", cwd=elsewhere)
    assert passes(home, sessions, "shop", "script")
    assert passes(home, sessions, "shop", "terminal")


def test_an_isolated_folder_takes_in_all_that_is_below_it(home):
    places = {
        "notes": home.folder("home/acme/notes"),
        "app": fixtures.repository(home, home.folder("home/acme/app")),
        "other": home.folder("home/acme-two"),
    }
    sessions = {name: fixtures.running(home, name, cwd=cwd) for name, cwd in places.items()}
    home.json("who")
    (home.state / "config.toml").write_text('isolated_repos = ["acme"]\n')
    assert passes(home, sessions, "notes", "app")
    assert not passes(home, sessions, "other", "notes")
    assert not passes(home, sessions, "app", "other")


def test_a_repository_of_dotfiles_does_not_take_in_an_isolated_folder(home):
    fixtures.repository(home, home.path)
    sessions = {
        n: fixtures.running(home, n, cwd=home.folder(f"home/{n}")) for n in ("acme", "misc")
    }
    home.text("config", "isolated_repos", "~/acme")
    assert not passes(home, sessions, "misc", "acme")


def test_while_isolation_is_in_doubt_only_mail_within_a_repository_and_a_persons_passes(
    home, sessions
):
    home.json("who")
    path = home.state / "config.toml"
    path.write_text(f'isolated_repos = "{home.project}"')
    assert not passes(home, sessions, "blog", "shop")
    assert passes(home, sessions, "blog", "wiki")

    path.write_text(f'open_repos = ["*"]\nisolated_repo = ["{home.project}"]')
    for command in (["send", "wiki", "hi"], ["show", "wiki"]):
        refusal = home.refusal(*command, **inside(sessions["blog"]))
        assert (refusal["code"], "line 2" in refusal["message"]) == ("not-allowed", True)
    coverage = home.json("search", "hello", **inside(sessions["blog"]))["coverage"]
    assert (coverage["sessions"], coverage["excluded_by"]) == (1, {"isolated_repos": 3})
    assert passes(home, sessions, "refunds", "shop")
    assert passes(home, sessions, "shop", "terminal")
    assert home.json("send", "wiki", "from a person")["deliveries"][0]["state"] == "queued"


def test_search_stays_on_its_side_and_says_what_it_left_out(home, sessions):
    home.text("config", "isolated_repos", ".")
    home.text("config", "open_repos", "*")

    def found(**options):
        result = home.json("search", "hello", **options)
        names = sorted(hit["session"]["nickname"].partition(".")[0] for hit in result["hits"])
        return names, result["coverage"]["excluded"]

    assert found(**inside(sessions["blog"])) == (["blog", "wiki"], 2)
    assert found(**inside(sessions["shop"])) == (["refunds", "shop"], 2)
    assert found() == (sorted(sessions), 0)
