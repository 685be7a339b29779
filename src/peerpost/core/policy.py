"""Whether a message may be offered to a session now."""

from typing import Literal, NamedTuple

# asks: it prompts for permissions. bypasses: the person turned the prompts off.
# unguarded: its client has no prompts. unknown: it cannot be told whether it would ask.
# remote, guest: a sender on another profile, which is or is not a member of this one's Space.
Mode = Literal["person", "asks", "bypasses", "unguarded", "unknown", "remote", "guest"]
Rule = Literal["accept", "hold", "refuse"]
ACTS_UNASKED: tuple[Mode, ...] = ("bypasses", "unguarded")
# An install allows these. The `worker` tool is left to each client's own permission prompt.
TOOLS_WITHOUT_PROMPT = (
    *("whoami", "set_name", "who", "show", "send", "inbox", "status", "search", "watch"),
)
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
    if case.recipient_mode == "asks":
        return Verdict("accept")
    if case.sender_mode in ("remote", "guest"):
        return Verdict("hold", "remote")
    must_ask = case.sender_mode in ("asks", "unknown")
    if must_ask and not case.answers_recipient and case.bypass_rule != "accept":
        return Verdict("hold", "bypass")
    return Verdict("accept")
