"""An address reaches the session that was meant, or is refused aloud."""

import random
import uuid

import pytest

from peerpost.actions import sessions
from peerpost.actions.calls import Call
from peerpost.core import limits, names
from peerpost.core.errors import Refused
from tests.rig import fixtures
from tests.rig.scripts import listed, notes, query, runtime_at


@pytest.fixture(autouse=True)
def desk(home):
    home.text("profile", "Desk")


def reached(home, address):
    (delivery,) = home.json("send", address, "hello", "--quiet")["deliveries"]
    return delivery["to"]["id"]


def test_every_form_reaches_the_session(home):
    fake = fixtures.running(home, "Billing API")
    own_id = fixtures.desktop_record(home, fake.id)
    handle = listed(home, fake.id)["handle"]
    assert handle.startswith("shop-")
    forms = [fake.id.upper(), f"local_{fake.id}", own_id, handle, handle.removesuffix(".desk")]
    for address in [*forms, "billing-api.desk", "billing-api", "Billing API"]:
        assert reached(home, address) == fake.id, address


def test_a_session_that_is_only_a_transcript_has_its_id_and_name(home):
    session_id = fixtures.stopped(home, "archive")
    assert reached(home, session_id) == reached(home, "archive") == session_id


def test_a_near_miss_is_suggested_and_nothing_is_stored(home):
    fake = fixtures.running(home, "reviewer")
    for address in ("reveiwer", "review", fake.id[:8], "reviewer.elsewhere", "reviewer,reveiwer"):
        error = home.refusal("send", address, "hello")
        assert error["code"] == "unknown-address"
        assert [each["id"] for each in error["candidates"]] == [fake.id]
    assert "Did you mean reviewer.desk?" in home.text("send", "reveiwer", "hello", status=3)
    assert query(home, "SELECT count(*) FROM messages") == [(0,)]


@pytest.mark.parametrize(
    ("address", "hint"),
    [
        ("Reviewer", "write reviewer"),
        ("desk", "this profile"),
        ("a,,b", "not an address"),
        ("a\nb", "not an address"),
    ],
)
def test_a_misspelt_address_says_what_to_write(home, address, hint):
    fixtures.running(home, "reviewer")
    error = home.refusal("send", address, "hello")
    assert error["code"] == "bad-address"
    assert hint in error["message"]


def test_forty_sessions_have_forty_handles_and_a_shared_name_routes_nothing(home):
    fakes = [fixtures.running(home, nameSource="derived", name=f"shop-{n:02}") for n in range(38)]
    twins = [fixtures.running(home, nameSource="derived", name="shop-dd") for _ in range(2)]
    assert len({each["handle"] for each in home.json("who")["sessions"]}) == 40
    assert reached(home, "shop-07") == fakes[7].id
    for _ in range(2):
        error = home.refusal("send", "shop-dd", "hello")
        assert error["code"] == "ambiguous"
        assert {each["id"] for each in error["candidates"]} == {twin.id for twin in twins}
        twins[0].kill()


def test_a_generated_name_that_another_session_had_unobserved_routes_nothing(home):
    earlier = fixtures.running(home, "api")
    earlier.update(formerNames=[{"name": "shop-dd", "until": 1, "sessionId": earlier.id}])
    fixtures.running(home, nameSource="derived", name="shop-dd")
    assert home.refusal("send", "shop-dd", "hello")["code"] == "ambiguous"


def test_ids_whose_handles_collide_get_different_ones(home):
    by_handle = {}
    for number in range(10**6):
        session_id = str(uuid.UUID(int=random.Random(number).getrandbits(128)))
        if (
            first := by_handle.setdefault(names.handle("shop", session_id), session_id)
        ) != session_id:
            break
    pair = [fixtures.stopped(home, session_id=each) for each in (first, session_id)]
    assert len({listed(home, each, "--all")["handle"] for each in pair}) == 2


def test_an_old_name_works_for_a_day_unless_another_is_given_it(home):
    fake = fixtures.running(home, "old")
    home.text("name", "new", "--session", "old")
    fake.update(name="shown", nameSource="derived")
    (delivery,) = home.json("send", "old", "hello", "--quiet")["deliveries"]
    assert "new.desk" in notes(delivery)["renamed"]
    with pytest.raises(Refused, match="No session answers"):
        sessions.show(Call(runtime_at(limits.RENAME_GRACE_S + 1)), "old", 0)
    other = fixtures.running(home, "old")
    (delivery,) = home.json("send", "old", "hello", "--quiet")["deliveries"]
    assert (delivery["to"]["id"], list(notes(delivery))[-1]) == (other.id, "moved")


def test_a_reply_goes_to_the_id_that_wrote(home):
    message_id = home.json("--as", "api", "send", "terminal", "question")["id"]
    writer = home.json("--as", "api", "name", "api-two")["id"]
    fixtures.running(home, "api")
    assert home.json("reply", message_id, "answer")["deliveries"][0]["to"]["id"] == writer


def test_a_name_whose_holder_may_be_running_is_not_taken(home):
    holder = fixtures.running(home, "api", pidDomain="linux:another-machine:pid:[1]")
    newcomer = fixtures.running(home)
    error = home.refusal("name", "api", "--session", newcomer.id)
    assert error["code"] == "name-held"
    assert holder.id in error["message"]


def test_a_mailbox_cannot_pose_as_an_agent_session(home):
    fake = fixtures.running(home, "api")
    handle = listed(home, fake.id)["handle"].removesuffix(".desk")
    fake.kill()
    for name in ("api", fake.id, handle):
        assert home.refusal("--as", name, "inbox")["code"] == "name-held"


def test_a_title_with_no_letters_leaves_the_handle(home):
    fake = fixtures.running(home, "日本語")
    assert listed(home, fake.id)["nickname"] is None
    assert home.refusal("name", "!!!", "--session", fake.id)["code"] == "bad-name"


def test_an_earlier_profile_name_still_resolves(home):
    fake = fixtures.running(home, "api")
    assert home.json("profile", "laptop")["name"] == "laptop"
    assert reached(home, "api.desk") == reached(home, "api.laptop") == fake.id


@pytest.mark.parametrize(
    ("given", "nickname"),
    [
        ("Crème Brûlée!", "creme-brulee"),
        ("  a\n--b ", "a-b"),
        ("Straße", "strasse"),
        ("x" * 80, "x" * 63),
    ],
)
def test_spelling(given, nickname):
    assert names.slug(given) == nickname
