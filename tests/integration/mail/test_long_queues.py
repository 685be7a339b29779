"""A queue that is longer than the part of it which is read at a time."""

from peerpost.actions.calls import HostCall, open_runtime
from peerpost.core import limits
from peerpost.core.records import Draft
from peerpost.delivery import delivering, offering
from peerpost.mail import sending
from peerpost.sessions import presence
from tests.rig import fixtures
from tests.rig.scripts import query

MANY = 3 * limits.MESSAGES_PER_OFFER


def flood(to, **options):
    call = HostCall(open_runtime(), "careful")
    with call.runtime.store.transaction():
        for number in range(MANY):
            sending.accept(
                call.runtime, call.snapshot, call.caller, Draft(to, str(number), **options)
            )


def test_mail_that_wakes_is_found_behind_quiet_mail(home):
    session = fixtures.running(home, "api")
    flood("api", wake=False)
    home.text("send", "api", "wake up")
    due = offering.backlog(runtime := open_runtime(), session.id, None)
    assert len(delivering.reasons_to_wake(runtime, session.id, due)) == 1
    first = [each.mail.id for each in due.pending[: limits.MESSAGES_PER_OFFER]]
    assert first == list(range(1, limits.MESSAGES_PER_OFFER + 1))


def test_a_change_of_mode_holds_and_releases_all_of_it(home):
    session = fixtures.running(home, "api")
    flood("api")
    for mode, state in (("asks", "queued"), ("bypasses", "held"), ("asks", "queued")):
        query(home, "UPDATE sessions SET mode = ?, mode_process = process", mode)
        delivering.update(runtime := open_runtime(), presence.scan(runtime), session.id)
        assert query(home, "SELECT state, count(*) FROM deliveries GROUP BY 1") == [(state, MANY)]


def test_a_mailbox_gets_all_of_it_in_order(home):
    home.text("--as", "bob", "whoami")
    flood("bob")
    found = home.json("--as", "bob", "inbox", "--limit", MANY - 1)
    assert ([each["body"] for each in found["messages"]], found["more"]) == (
        [*map(str, range(MANY - 1))],
        True,
    )
    assert len(home.json("--as", "bob", "inbox")["messages"]) == 1
