"""Whether a message may be offered to a session now."""

from typing import Literal, NamedTuple

# asks: prompts for permissions, or is not known. bypasses: the person turned the prompts off.
# unguarded: a client that never asks, where installing peerpost is consent.
# remote, guest: a sender on another profile, which is or is not a member of this one's Space.
Mode = Literal["person", "asks", "bypasses", "unguarded", "remote", "guest"]
Rule = Literal["accept", "hold", "refuse"]
RULES: tuple[Rule, ...] = ("accept", "hold", "refuse")


class Case(NamedTuple):
    client_rule: str  # the client's own inbound setting
    rule: str | None  # the person's most specific peerpost policy
    sender_mode: str
    recipient_mode: str
    answers_recipient: bool
    approved: bool
    bypass_rule: str  # the `bypass_mail` setting


class Verdict(NamedTuple):
    rule: Rule
    by: Literal["client", "policy", "bypass", "remote"] | None = None


def decide(case: Case) -> Verdict:
    if case.client_rule == "refuse":
        return Verdict("refuse", "client")
    if case.rule == "refuse":
        return Verdict("refuse", "policy")
    if case.client_rule == "hold":
        return Verdict("hold", "client")
    if case.approved or case.rule == "accept":
        return Verdict("accept")
    if case.rule == "hold":
        return Verdict("hold", "policy")
    is_remote = case.sender_mode in ("remote", "guest")
    if is_remote and case.recipient_mode in ("bypasses", "unguarded"):
        return Verdict("hold", "remote")
    escalates = case.sender_mode == "asks" and case.recipient_mode == "bypasses"
    if escalates and not case.answers_recipient and case.bypass_rule != "accept":
        return Verdict("hold", "bypass")
    return Verdict("accept")
