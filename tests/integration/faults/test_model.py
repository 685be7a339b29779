"""Naming and delivery against a plain model: random runs, and runs that once went wrong."""

import itertools
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.rig.simulation.machine import Mail

# Shrinking takes minutes, and a run of 30 moves can be read as it is.
SETTINGS = settings(
    max_examples=40,
    stateful_step_count=30,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)


def test_a_few_random_runs():
    Mail.tally.clear()
    run_state_machine_as_test(seed(5)(lambda: Mail()), settings=settings(SETTINGS, max_examples=12))
    assert all(Mail.tally[each] for each in ("seen", "kill", "race"))


@pytest.mark.slow
@pytest.mark.parametrize("number", range(5))
def test_every_accepted_message_is_seen_once_or_ends_with_a_reason(number):
    Mail.tally.clear()
    run_state_machine_as_test(seed(number)(lambda: Mail()), settings=SETTINGS)
    assert all(
        Mail.tally[each]
        for each in ("seen", "kill", "race", "wakes", "new ids", "new stores", "unanswered tasks")
    )


@contextmanager
def run():
    """One running session named api. Leaving the block stops the faults and checks the end."""
    mail = Mail()
    try:
        mail.first_session("api")
        yield mail
    finally:
        mail.teardown()


def send(mail, kind="plain", interruption=None):
    mail.send(sender=0, to=0, count=1, kind=kind, interruption=interruption)


def sending(mail, interruption):
    send(mail, interruption=interruption)


def offering(mail, interruption):
    mail.hold_or_release()
    send(mail)
    mail.hold_or_release()
    mail.courier_runs(0, interruption)


def releasing_twice(mail, interruption):
    mail.hold_or_release()
    send(mail)
    mail.hold_or_release()
    mail.ask_for_status(interruption)
    mail.turn(0, types=False, outcomes=[], by=None)
    mail.wait(0.5)


def repeating(mail, interruption):
    mail.lose_offers(0, ["swallow"])
    send(mail)
    mail.let_pass(5)
    mail.courier_runs(0, interruption)


def paging(mail, interruption):
    send(mail, "long quiet")
    mail.turn(0, types=True, outcomes=["tool"], by=interruption)


def typing_after_escape(mail, interruption):
    send(mail, "quiet")
    mail.turn(0, types=True, outcomes=["escape"], by=None)
    mail.turn(0, types=True, outcomes=[], by=interruption)


def proving(mail, interruption):
    send(mail)
    mail.turn(0, types=False, outcomes=["answer"], by=None)
    mail.let_pass(0.5)
    mail.courier_runs(0, interruption)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["kill", "race"])
@pytest.mark.parametrize(
    "story", [sending, offering, releasing_twice, repeating, paging, typing_after_escape, proving]
)
def test_a_kill_or_another_process_at_every_point(story, kind):
    for statement in itertools.count(1):
        with run() as mail:
            story(mail, (kind, statement))
        assert len(mail.ledger.seen) == 1
        if not mail.ledger.tally[kind]:
            break
    assert statement > 3


def test_a_lost_offer_is_repeated_after_the_clock_is_set_back():
    with run() as mail:
        mail.lose_offers(0, ["swallow"])
        send(mail)
        mail.clock_jumps(-3600)
    assert mail.ledger.seen


def test_a_rename_counts_after_the_clock_is_set_back():
    with run() as mail:
        mail.clock_jumps(-3600)
        mail.rename(0, "web")
        mail.send(0, ("web", False), 1, "plain", None)
    assert mail.ledger.seen


def test_inbox_does_not_overtake_mail_that_waits_in_the_client():
    with run() as mail:
        mail.turn(0, types=True, outcomes=[], by=None)
        send(mail)
        send(mail)
        mail.turn(0, types=False, outcomes=["inbox", "answer"], by=None)
    assert len(mail.ledger.seen) == 2


def test_a_row_torn_by_a_kill_does_not_strand_its_message():
    with run() as mail:
        send(mail, "long")
        mail.kill(0, written=0.5, with_courier=True)
        mail.resume(0)
        mail.kill(0, written=1, with_courier=True)
    assert mail.ledger.seen


def test_a_repeat_that_late_proof_made_needless_stays_out_of_the_windows_next_session():
    with run() as mail:
        mail.lose_offers(0, ["swallow"])
        send(mail)
        mail.wait(5)
        mail.wait(5)
        mail.turn(0, types=False, outcomes=["answer"], by=None)
        mail.client_freezes(0)
        assert mail.window(0).queue
        mail.world.advance(0.5)
        mail.ask_for_status(None)
        mail.clear_or_switch(0, to=None)
        mail.turn(0, types=False, outcomes=["answer"], by=None)
    assert mail.ledger.seen
