"""Whether a message may be offered now."""

from typing import get_args

import pytest

from peerpost.core.policy import Case, Mode, Verdict, decide

ACCEPT, BYPASS, REMOTE = Verdict("accept"), Verdict("hold", "bypass"), Verdict("hold", "remote")
MODES = get_args(Mode)
PLAIN = Case(
    client_rule="accept",
    rule=None,
    sender_mode="asks",
    recipient_mode="asks",
    answers_recipient=False,
    approved=False,
    bypass_rule="hold",
)


@pytest.mark.parametrize(
    ("client_rule", "rule", "verdict", "once_approved"),
    [
        ("refuse", None, ("refuse", "client"), ("refuse", "client")),
        ("refuse", "accept", ("refuse", "client"), ("refuse", "client")),
        ("refuse", "hold", ("refuse", "client"), ("refuse", "client")),
        ("refuse", "refuse", ("refuse", "client"), ("refuse", "client")),
        ("hold", None, ("hold", "client"), ("hold", "client")),
        ("hold", "accept", ("hold", "client"), ("hold", "client")),
        ("hold", "hold", ("hold", "client"), ("hold", "client")),
        ("hold", "refuse", ("refuse", "policy"), ("refuse", "policy")),
        ("accept", "accept", ACCEPT, ACCEPT),
        ("accept", "hold", ("hold", "policy"), ACCEPT),
        ("accept", "refuse", ("refuse", "policy"), ("refuse", "policy")),
    ],
)
def test_a_rule_binds_whoever_writes_to_whom(client_rule, rule, verdict, once_approved):
    ruled = PLAIN._replace(client_rule=client_rule, rule=rule)
    for sender in MODES:
        for recipient in MODES:
            case = ruled._replace(sender_mode=sender, recipient_mode=recipient)
            assert decide(case) == verdict, case
            assert decide(case._replace(answers_recipient=True)) == verdict, case
            assert decide(case._replace(approved=True)) == once_approved, case


@pytest.mark.parametrize("sender", MODES)
def test_with_no_rule_a_session_that_asks_its_person_takes_all_mail(sender):
    assert decide(PLAIN._replace(sender_mode=sender)) == ACCEPT


# To a session that may act unasked: new mail, an answer, and with `bypass_mail` set to accept.
TO_THE_UNGUARDED = {
    "person": (ACCEPT, ACCEPT, ACCEPT),
    "bypasses": (ACCEPT, ACCEPT, ACCEPT),
    "unguarded": (ACCEPT, ACCEPT, ACCEPT),
    "asks": (BYPASS, ACCEPT, ACCEPT),
    "unknown": (BYPASS, ACCEPT, ACCEPT),
    "remote": (REMOTE, REMOTE, REMOTE),
    "guest": (REMOTE, REMOTE, REMOTE),
}


@pytest.mark.parametrize("recipient", ["bypasses", "unguarded", "unknown"])
@pytest.mark.parametrize("sender", MODES)
def test_with_no_rule_nobody_borrows_more_rights_than_they_have(sender, recipient):
    case = PLAIN._replace(sender_mode=sender, recipient_mode=recipient)
    cases = case, case._replace(answers_recipient=True), case._replace(bypass_rule="accept")
    assert tuple(map(decide, cases)) == TO_THE_UNGUARDED[sender]
    assert decide(case._replace(approved=True)) == ACCEPT
