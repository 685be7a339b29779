"""The picture as lines of text. Other people's text is never parsed as markup."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from peerpost.actions.overview import Item, Picture, Waiting
from peerpost.core import looks, wording
from peerpost.core.looks import STYLES, activity, name
from peerpost.core.records import MAILBOX, Receipt, Session, is_remote
from peerpost.core.tasks import UNFINISHED
from peerpost.core.text import count, one_line, unbroken
from peerpost.tui.listing import Row

_WORD_CELLS = 9
_WIDE = 110  # from this many columns on, there is room for the branch
_CAUSES = {"needs-person": "dialog"}


def state(item: Item) -> str:
    if item.mail.state == "held":
        return "held"
    if item.is_for_you:
        return "for you"
    if item.stalled or item.is_stuck:
        return "stalled" if item.stalled else "stuck"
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
    """What waits for the person comes first, since a narrow screen cuts the end."""
    agents = [s for s in picture.sessions if s.client != MAILBOX and not is_remote(s.id)]
    tally = Counter([*map(activity, agents), *map(state, picture.items)])
    tally["held"] = sum(each.held for each in picture.waiting.values())
    parts = [Text(count(len(picture.problems), "problem"), "bold red")] if picture.problems else []
    parts += [
        Text(f"{tally[each]} {each}", STYLES[each])
        for each in ("needs you", "for you", "held", "stalled", "stuck", "unanswered")
        if tally[each]
    ]
    profile = (one_line(picture.profile, 16), "dim")
    return Text.assemble((" peerpost ", "bold"), profile, "  ", Text(" · ").join(parts))


def sessions_title(picture: Picture, *, everyone: bool) -> str:
    running = [s for s in picture.sessions if s.client != MAILBOX and s.state == "running"]
    here = [each for each in running if not is_remote(each.id)]
    busy = sum(each.activity == "busy" for each in here)
    parts = [f"{len(here)} running", f"{busy} busy" if busy else ""]
    if space := picture.space:
        age = wording.age_if_old(space)
        number = f"{len(running) - len(here)}{'+' if space.has_more else ''}"
        parts.append(f"{number} on other machines{f', as of {age} ago' if age else ''}")
    return f"{'All sessions' if everyone else 'Sessions'}: {' · '.join(filter(None, parts))}"


def mail_title(picture: Picture) -> str:
    unfinished = sum(item.mail.task in UNFINISHED for item in picture.items)
    return f"Mail: {count(unfinished, 'task')} to finish" if unfinished else "Mail"


def sessions(picture: Picture, wanted: str, width: int) -> Iterator[Row]:
    for number, problem in enumerate(picture.problems):
        fault = one_line(f"{wording.path(problem.source)}: {problem.message}", 400)
        yield Row(Text(f" {fault}", "red"), number, problem)
    shown = [each for each in picture.sessions if wanted in _facts(each).lower()]
    shown.sort(
        key=lambda s: (activity(s) != "needs you", looks.order(s), s.state != "running", name(s))
    )
    labels = wording.shortest_ends({*map(looks.place, shown)})
    place_cells = _widest([*labels.values()], width // 8)
    name_cells = _widest([*map(name, shown)], width // 5)
    state_cells = _widest([*map(activity, shown)], _WORD_CELLS)
    client_cells = _widest([_client(each) for each in shown], 8)
    branch_cells = _widest([_branch(each) for each in shown], width // 8 if width >= _WIDE else 0)
    tasks = {item.to.id: item.opening for item in picture.items if item.mail.task == "open"}
    place = None
    for session in shown:
        is_first = place != (place := looks.place(session))
        waiting = picture.waiting.get(session.id, Waiting())
        text = Text.assemble(
            " ",
            _cell(labels[place], place_cells, "bold" if is_first else "dim"),
            _cell(name(session), name_cells, "" if session.state == "running" else "dim"),
            word("" if _is_resting_mailbox(session) else activity(session), state_cells),
            _cell(_client(session), client_cells, "dim"),
            _cell(_branch(session), branch_cells, "dim") if branch_cells else "",
            Text(" · ").join(_remarks(session, waiting, tasks.get(session.id), picture.profile)),
        )
        yield Row(text, session.id, session)
    if not shown:
        hint = "No session matches." if wanted else "No session is running. s adds stopped ones."
        yield Row(Text(f" {hint}", "dim"))


def _is_resting_mailbox(session: Session) -> bool:
    return session.client == MAILBOX and activity(session) == "running"


def _client(session: Session) -> str:
    return "" if session.client == MAILBOX else looks.client(session)


def _branch(session: Session) -> str:
    return "" if session.client == MAILBOX else one_line(session.branch or "")


def _facts(session: Session) -> str:
    facts = (name(session), activity(session), session.client, session.branch)
    return "\n".join(filter(None, (*facts, wording.label(session), looks.place(session))))


def _remarks(session: Session, waiting: Waiting, task: str | None, profile: str) -> Iterator[Text]:
    if session.client == MAILBOX:
        yield Text("you") if session.you else Text("mailbox", "dim")
    if session.waits_for:
        names = ", ".join(each.removesuffix(f".{profile}") for each in session.waits_for)
        yield Text(f"waits for {names}", STYLES["asking"])
    if session.state == "running" and session.reach == "none":
        yield Text("unreachable", "red")
    if waiting.held:
        yield Text(f"{waiting.held} held", STYLES["held"])
    if waiting.looped:
        yield Text("loop ended", "red")
    if unseen := waiting.unseen - waiting.held:
        yield Text(f"{unseen} unseen", STYLES["for you"] if session.you else "")
    if session.client != MAILBOX and (title := wording.label(session)):
        yield Text(one_line(title))
    elif session.client != MAILBOX and task:
        yield Text(f"task: {one_line(task)}", "dim")


def mail(picture: Picture, wanted: str, width: int) -> Iterator[Row]:
    def facts(item: Item) -> str:
        return "\n".join((name(item.sender), name(item.to), state(item), _kind(item), item.opening))

    shown = [item for item in picture.items if wanted in facts(item).lower()]
    sender_cells = _widest([name(item.sender) for item in shown], width // 7)
    state_cells = _widest([*map(state, shown)], _WORD_CELLS + 1)
    to_cells = _widest([name(item.to) for item in shown], width // 7)
    for item in shown:
        cause = item.stalled if state(item) == "stalled" else None
        text = Text.assemble(
            (f" {moment(item.mail.sent_at)} ", "dim"),
            word(state(item), state_cells),
            _cell(name(item.sender), sender_cells)[:-1],
            ("→ ", "dim"),
            _cell(name(item.to), to_cells),
            (f"{_kind(item):<5}", "dim"),
            (f"{_CAUSES.get(cause, cause)} · " if cause else "", "red"),
            one_line(item.opening),
        )
        yield Row(text, item.mail.id, item)
    if not shown:
        yield Row(Text(" No mail matches." if wanted else " No mail yet. w writes some.", "dim"))


def _kind(item: Item) -> str:
    return "task" if item.mail.asks else "re" if item.mail.reply_to else ""


def about(session: Session) -> str:
    """For the lines at the bottom: what needs doing, or else what its row has no room for."""
    why = session.why if session.client != MAILBOX else None
    if why and is_remote(session.id) and session.state == "running":
        why = f"its machine says: {why}"
    if activity(session) == "needs you":
        why = why or "a dialog is open there: answer it"
    branch = f" on {branch}" if (branch := _branch(session)) else ""
    title = f': "{title}"' if (title := wording.label(session)) else ""
    place = f", in {wording.path(session.cwd)}{branch}" if session.cwd else ""
    said = "; ".join(filter(None, (*session.remarks, why)))
    return unbroken(f"{session.address}: {said or wording.activity(session) + place + title}")


def about_mail(item: Item, receipt: Receipt) -> str:
    """The receipt or, for a task that has stalled, what would let it go on."""
    if item.stalled and item.mail.state != "held":
        return f"Stalled: {about(item.to)}"
    own = (each for each in receipt.deliveries if each.to.id == item.to.id)
    progress = f'; progress: "{one_line(item.progress)}"' if item.progress else ""
    return "".join(wording.delivery(receipt.id, each) for each in own) + progress


def advice(subject: object) -> str:
    """peerpost's own remedies for a session on this machine, or for mail that waits for one."""
    if isinstance(subject, Item) and (subject.is_stuck or subject.stalled):
        return advice(subject.to) if subject.mail.state != "held" else ""
    if not isinstance(subject, Session) or is_remote(subject.id) or "`" in (subject.cwd or ""):
        return ""  # a backtick in a folder's name would end its command early
    why = subject.why if subject.client != MAILBOX else None
    return unbroken("; ".join(filter(None, (*subject.remarks, why))))


def keys(*pairs: tuple[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold"), " ", (what, "dim")) for key, what in pairs)
