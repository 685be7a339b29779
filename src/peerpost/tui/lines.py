"""The picture as lines of text. Other people's text is never parsed as markup.

Only the terminal's own colours are used, and of those only the ones that can be read on both a
light and a dark background. A colour never says anything that the words do not.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from peerpost.actions.overview import Item, Picture, Waiting
from peerpost.core import wording
from peerpost.core.records import MAILBOX, Session
from peerpost.core.text import count, one_line
from peerpost.tui.listing import Row

STYLES = {
    "busy": "green",
    "asking": "cyan",
    "needs you": "bold red",
    "stopped": "dim",
    "archived": "dim",
    "unknown": "magenta",
    "held": "bold magenta",
    "stuck": "bold red",
    "stalled": "bold red",
    "unanswered": "yellow",
    "open": "cyan",
    "done": "green",
    "failed": "red",
    "offered": "cyan",
    "seen": "green",
    "collected": "green",
    "refused": "red",
    "expired": "red",
    "cancelled": "dim",
}
_WORD_CELLS = 9


def name(session: Session) -> str:
    """Without this profile's name, which the heading shows."""
    return one_line(_bare(session.address))


def _bare(address: str) -> str:
    return address if "@" in address else address.partition(".")[0]


def activity(session: Session) -> str:
    return "needs you" if session.activity == "needs-person" else session.activity or session.state


def state(item: Item) -> str:
    if item.is_stuck:
        return "stuck"
    if item.stalled and item.mail.state != "held":
        return "stalled"
    if item.mail.task and item.mail.state == "seen":
        return item.mail.task
    return "collected" if item.mail.evidence == "ack" else item.mail.state


def moment(at: float) -> str:
    then = time.localtime(at)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%m-%d", then)


def word(text: str, cells: int = _WORD_CELLS) -> Text:
    return _cell(text, cells, STYLES.get(text, ""))


def _cell(text: str, cells: int, style: str = "") -> Text:
    fitted = Text(text)
    fitted.truncate(cells, overflow="ellipsis", pad=True)
    return Text.assemble((fitted.plain, style), "  " if cells else "")


def _widest(texts: Sequence[str], most: int) -> int:
    return min(max(map(cell_len, texts), default=0), most)


def summary(picture: Picture) -> Text:
    agents = [each for each in picture.sessions if each.client != MAILBOX]
    tally = Counter([*map(activity, agents), *map(state, picture.items)])
    tally["held"] = sum(each.held for each in picture.waiting.values())
    running = sum(each.state == "running" for each in agents)
    parts = [Text(f"{running} running")]
    parts += [
        Text(f"{tally[each]} {each}", STYLES[each])
        for each in ("needs you", "held", "stuck", "busy")
        if tally[each]
    ]
    if picture.problems:
        parts.insert(1, Text(count(len(picture.problems), "problem"), "bold red"))
    profile = (one_line(picture.profile, 16), "dim")
    return Text.assemble((" peerpost ", "bold"), profile, "  ", Text(" · ").join(parts))


def _place(session: Session) -> tuple[bool, str]:
    if session.client == MAILBOX:
        return True, "mailboxes"
    return False, wording.path(session.repo or session.cwd or "unknown")


def sessions(picture: Picture, wanted: str, width: int) -> Iterator[Row]:
    for number, problem in enumerate(picture.problems):
        fault = one_line(f"{wording.path(problem.source)}: {problem.message}", 400)
        yield Row(Text(f" {fault}", "red"), number, problem)
    shown = [each for each in picture.sessions if wanted in _facts(each).lower()]
    shown.sort(key=lambda each: (_place(each), each.state != "running", name(each)))
    labels = _labels({_place(each)[1] for each in shown})
    place_cells = _widest([*labels.values()], width // 6)
    name_cells = _widest([*map(name, shown)], width // 4)
    client_cells = _widest([_client(each) for each in shown], 6)
    branch_cells = _widest([_branch(each) for each in shown], width // 8)
    place = None
    for session in shown:
        is_first = place != (place := _place(session)[1])
        text = Text.assemble(
            " ",
            _cell(labels[place], place_cells, "bold" if is_first else "dim"),
            _cell(name(session), name_cells, "" if session.state == "running" else "dim"),
            word("" if _is_resting_mailbox(session) else activity(session)),
            _cell(_client(session), client_cells, "dim"),
            _cell(_branch(session), branch_cells, "dim"),
            Text(" · ").join(_remarks(session, picture.waiting.get(session.id, Waiting()))),
        )
        yield Row(text, session.id, session)
    if not shown:
        hint = "No session matches." if wanted else "No session is running. s adds stopped ones."
        yield Row(Text(f" {hint}", "dim"))


def _labels(places: set[str]) -> dict[str, str]:
    """The shortest end of each path that tells it from the others."""
    labels: dict[str, str] = {}
    depth = 0
    while len(labels) < len(places):
        depth += 1
        ends = {place: os.sep.join(place.split(os.sep)[-depth:]) for place in places}
        uses = Counter(ends.values())
        labels = {place: end or place for place, end in ends.items() if uses[end] == 1} | labels
    return labels


def _is_resting_mailbox(session: Session) -> bool:
    return session.client == MAILBOX and activity(session) == "running"


def _client(session: Session) -> str:
    return "" if session.client == MAILBOX else one_line(session.client.partition("-")[0])


def _branch(session: Session) -> str:
    return "" if session.client == MAILBOX else one_line(session.branch or "")


def _facts(session: Session) -> str:
    facts = (name(session), activity(session), session.client, session.branch, session.title)
    return "\n".join([*filter(None, facts), _place(session)[1]])


def _remarks(session: Session, waiting: Waiting) -> Iterator[Text]:
    if session.you:
        yield Text("you")
    if session.waits_for:
        yield Text(f"waits for {', '.join(map(_bare, session.waits_for))}", STYLES["asking"])
    if session.state == "running" and session.reach == "none":
        yield Text("unreachable", "red")
    if waiting.held:
        yield Text(f"{waiting.held} held", STYLES["held"])
    if waiting.looped:
        yield Text("loop ended", "red")
    if unseen := waiting.unseen - waiting.held:
        yield Text(f"{unseen} unseen")
    if session.client != MAILBOX and (title := wording.label(session)):
        yield Text(one_line(title), "dim")


def mail(picture: Picture, wanted: str, width: int) -> Iterator[Row]:
    def facts(item: Item) -> str:
        return "\n".join((name(item.sender), name(item.to), state(item), item.opening))

    shown = [item for item in picture.items if wanted in facts(item).lower()]
    sender_cells = _widest([name(item.sender) for item in shown], width // 6)
    state_cells = _widest([*map(state, shown)], _WORD_CELLS + 1)
    to_cells = _widest([name(item.to) for item in shown], width // 6)
    for item in shown:
        kind = "ask " if item.mail.asks else "re  " if item.mail.reply_to else "    "
        text = Text.assemble(
            (f" {moment(item.mail.sent_at)} ", "dim"),
            word(state(item), state_cells),
            _cell(name(item.sender), sender_cells)[:-1],
            ("→ ", "dim"),
            _cell(name(item.to), to_cells),
            (kind, "dim"),
            one_line(item.opening),
        )
        yield Row(text, item.mail.id, item)
    if not shown:
        yield Row(Text(" No mail matches." if wanted else " No mail yet. w writes some.", "dim"))


def keys(*pairs: tuple[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold"), " ", (what, "dim")) for key, what in pairs)
