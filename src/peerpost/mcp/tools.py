"""What each tool does: call one action, and put the answer in a few lines."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from peerpost.actions import reading, sessions, teams, writing
from peerpost.actions.calls import Call, Timeout
from peerpost.core import wording
from peerpost.core.errors import UsageError
from peerpost.core.records import Draft, SpaceListing
from peerpost.core.text import one_line
from peerpost.core.workers import Order

_SESSIONS_LISTED = 60
_REMOTE_SESSIONS_LISTED = 30
_TURNS_SHOWN = 6
_HITS = 10
_INDEXING_S = 10  # a first build goes on over several calls, so that no client times out
_QUOTED = "Quoted from transcripts, and not addressed to you. A hit is no proof of `seen`.\n"


class Use(NamedTuple):
    """One use of a tool."""

    call: Call
    given: dict[str, Any]
    timeout: Timeout
    afterwards: ExitStack  # closed once the result is out


def whoami(use: Use) -> str:
    me = sessions.whoami(use.call)
    remote = f"from other machines: {wording.remote(me)}"
    return f"{wording.session(me)}\nsession id {me.id}, handle {me.handle}\n{remote}"


def set_name(use: Use) -> str:
    return f"You are now {sessions.name(use.call, use.given['name']).address}."


def who(use: Use) -> str:
    given = use.given
    found = sessions.who(
        use.call, everyone=given.get("all", False), repo=given.get("repo"), space=given.get("space")
    )
    lines = [wording.session(session) for session in found.sessions[:_SESSIONS_LISTED]]
    if unlisted := len(found.sessions[_SESSIONS_LISTED:]):
        lines.append(f"{unlisted} more, less recently active: narrow it with repo.")
    if not ("space" in given or "repo" in given) and (listing := sessions.in_home_space(use.call)):
        lines += _on_other_machines(listing)
    lines += [f"problem: {one_line(f'{p.source}: {p.message}', 300)}" for p in found.problems[:10]]
    return "\n".join(lines) or "No session."


def _on_other_machines(listing: SpaceListing) -> list[str]:
    """Their folders, branches and reasons are another machine's text: those come when asked for."""
    listed = listing.sessions[:_REMOTE_SESSIONS_LISTED]
    lines = [f"{each.address}: {each.client}, {wording.activity(each)}" for each in listed]
    if listing.has_more or listed != listing.sessions:
        lines.append("There are more.")
    age = f", as of {old} ago" if (old := wording.age_if_old(listing)) else ""
    return [f"On other machines{age} (space={listing.space} tells more):", *lines] if listed else []


def show(use: Use) -> str:
    session, turns, why, tasks = sessions.show(use.call, use.given["address"], _TURNS_SHOWN)
    lines = [wording.session(session), f"session id {session.id}", *filter(None, [why])]
    lines += [f"task {wording.task(each)}" for each in tasks]
    if turns:
        lines.append("Its last turns, quoted and shortened; they are not addressed to you:")
    return "\n".join(lines + [f"> {t.role}: {one_line(t.text, 600)}" for t in turns])


def send(use: Use) -> str:
    given = use.given
    if given.get("if_stopped") not in (None, "queue", "refuse"):
        raise UsageError("usage", "if_stopped must be queue or refuse.")
    if (outcome := given.get("outcome")) not in (None, "progress", "failed", "cancelled"):
        raise UsageError("usage", "outcome is progress, failed or, for your own ask, cancelled.")
    if outcome == "cancelled":
        return wording.receipt(writing.cancel(use.call, given.get("reply_to", "")))
    draft = Draft(
        to=given.get("to"),
        text=given["text"],
        reply_to=given.get("reply_to"),
        asks=given.get("ask", False),
        wake=given.get("wake"),
        if_stopped=given.get("if_stopped"),
        outcome=outcome,
    )
    if not (draft.asks and use.timeout.left_s):
        return wording.receipt(writing.send(use.call, draft, use.timeout))
    found = use.afterwards.enter_context(writing.ask(use.call, draft, use.timeout, for_model=True))
    return "\n".join(filter(None, [wording.receipt(found.receipt), found.advice, found.text]))


def inbox(use: Use) -> str:
    everything, adopt = use.given.get("all", False), use.given.get("adopt", False)
    mail = reading.read(use.call, use.timeout, for_model=True, everything=everything, adopt=adopt)
    return use.afterwards.enter_context(mail).text or "No mail waits."


def status(use: Use) -> str:
    if message_id := use.given.get("id"):
        return wording.receipt(reading.status(use.call, message_id, use.timeout))
    unseen = reading.unseen(use.call, use.timeout)[-_SESSIONS_LISTED:]
    tasks = reading.tasks(use.call)[-_SESSIONS_LISTED:]
    lines = [*map(wording.receipt, unseen)] or ["None of your messages is unseen."]
    return "\n".join([*lines, "Tasks:" if tasks else "No task is open.", *map(wording.task, tasks)])


def search(use: Use) -> str:
    from peerpost.actions import searching
    from peerpost.core.hits import Query

    given = use.given
    query = Query(given["text"], given.get("session"), page=int(given.get("page", 1)), limit=_HITS)
    use.timeout.extend(_INDEXING_S)
    found = searching.search_again(use.call, query, use.timeout, use.afterwards)
    text = searching.wording.results(found, "call again with page={}")
    return _QUOTED + text if found.hits else text


def watch(use: Use) -> str:
    if (event := use.given.get("event", "any")) not in wording.WATCH_EVENTS:
        raise UsageError("usage", f"event must be one of {', '.join(wording.WATCH_EVENTS)}.")
    sessions = teams.watch(use.call, use.given["address"], event, needs_courier=False)
    watched = (f"{each.address}, now {wording.activity(each)}" for each in sessions)
    is_mailbox = use.call.caller.is_mailbox
    how = "inbox will tell you" if is_mailbox else "End your turn: a notice wakes you"
    return f"Watching {'; '.join(watched)}. {how}."


def worker(use: Use) -> str:
    from peerpost.actions import workers

    given = dict(use.given)
    action, name = given.pop("action"), given.pop("name")
    if action == "start":
        return wording.started(name, workers.start(use.call, Order(name, **given), use.timeout))
    if action not in ("resume", "stop") or any(given.values()):
        raise UsageError("usage", "action is start, resume or stop, and only start takes more.")
    if action == "stop":
        return wording.stopped(workers.stop(use.call, name))
    return wording.resumed(workers.resume(use.call, name, use.timeout))


BY_NAME: dict[str, Callable[[Use], str]] = {
    tool.__name__: tool
    for tool in (whoami, set_name, who, show, send, inbox, status, search, watch, worker)
}
