"""What each tool does: call the runtime, and put the answer in a few lines."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from peerpost.clients.protocol import Depth
from peerpost.core import wording
from peerpost.core.errors import PeerpostError, UsageError
from peerpost.core.text import one_line
from peerpost.mail import adopting, asking, inbox, inbox_text, posting, receipts, sending
from peerpost.runtime import elsewhere
from peerpost.runtime.context import Runtime
from peerpost.runtime.listening import Timeout
from peerpost.sessions import callers, naming, presence, roster
from peerpost.sessions.callers import Caller

_SESSIONS_LISTED = 60
_TURNS_SHOWN = 6


class Call(NamedTuple):
    runtime: Runtime
    caller: Caller
    arguments: dict[str, Any]
    timeout: Timeout
    afterwards: ExitStack  # closed once the result is out, and acknowledged


class Result(NamedTuple):
    text: str
    taken: inbox.Taken = inbox.Taken()  # what a mailbox acknowledges once the text is out


def whoami(call: Call) -> Result:
    me = roster.Describer(call.runtime, call.caller.id)(call.caller.id)
    remote = f"from other machines: {wording.remote(elsewhere.introduce(call.runtime, me))}"
    return Result(f"{wording.session(me)}\nsession id {me.id}, handle {me.handle}\n{remote}")


def set_name(call: Call) -> Result:
    callers.refuse_subagent(call.caller)
    presence.deepen(call.runtime, Depth.RECORDS)
    naming.give(call.runtime, call.caller.id, call.arguments["name"])
    return Result(f"You are now {call.runtime.address(call.caller.id)}.")


def who(call: Call) -> Result:
    runtime, given = call.runtime, call.arguments
    scope = {"everyone": given.get("all", False), "repo": given.get("repo")}
    if given.get("space"):
        found = elsewhere.who(runtime, call.caller.id, given["space"], **scope)
    else:
        found = roster.who(runtime, call.caller.id, **scope)
    lines = [wording.session(session) for session in found.sessions[:_SESSIONS_LISTED]]
    if unlisted := len(found.sessions[_SESSIONS_LISTED:]):
        lines.append(f"{unlisted} more, less recently active: narrow it with repo.")
    lines += [f"problem: {one_line(f'{p.source}: {p.message}', 300)}" for p in found.problems[:10]]
    return Result("\n".join(lines) or "No session.")


def show(call: Call) -> Result:
    from peerpost.sessions import showing

    runtime = call.runtime
    row = elsewhere.resolve(runtime, call.arguments["address"], "look").row
    turns, why = showing.last_turns(runtime, call.caller, row, _TURNS_SHOWN)
    session = roster.Describer(runtime, call.caller.id).row(row)
    lines = [wording.session(session), f"session id {session.id}", *filter(None, [why])]
    if turns:
        lines.append("Its last turns, quoted and shortened; they are not addressed to you:")
    return Result("\n".join(lines + [f"> {t.role}: {one_line(t.text, 600)}" for t in turns]))


def send(call: Call) -> Result:
    runtime, caller, given = call.runtime, call.caller, call.arguments
    if given.get("if_stopped") not in (None, "queue", "refuse"):
        raise UsageError("usage", "if_stopped must be queue or refuse.")
    draft = sending.Draft(
        to=given.get("to"),
        text=given["text"],
        reply_to=given.get("reply_to"),
        asks=given.get("ask", False),
        wake=given.get("wake"),
        if_stopped=given.get("if_stopped"),
    )
    if draft.asks:
        callers.refuse_subagent(caller)
    if not (draft.asks and call.timeout.left_s):
        return Result(wording.receipt(posting.send(runtime, caller, draft, call.timeout)))
    receipt, ending = posting.ask(runtime, caller, draft, call.timeout)
    lines = [wording.receipt(receipt), asking.ADVICE[ending]]
    call.afterwards.enter_context(inbox.alone(runtime, caller))
    text, taken = "", inbox.Taken()
    if not call.timeout.cancelled:
        with suppress(PeerpostError):  # the question is stored, and its answers will come as mail
            text, taken = inbox_text.for_model(runtime, caller)
    return Result("\n".join(filter(None, [*lines, text])), taken)


def read_inbox(call: Call) -> Result:
    runtime, caller = call.runtime, call.caller
    if call.arguments.get("adopt"):
        adopting.adopt(runtime, caller)
    call.afterwards.enter_context(inbox.turn(runtime, caller, call.timeout))
    if call.timeout.cancelled:
        return Result("")
    text, taken = inbox_text.for_model(runtime, caller, everything=call.arguments.get("all", False))
    return Result(text or "No mail waits.", taken)


def status(call: Call) -> Result:
    runtime, caller, message_id = call.runtime, call.caller, call.arguments.get("id")
    if message_id:
        return Result(wording.receipt(receipts.status(runtime, caller, message_id, call.timeout)))
    unseen = receipts.unseen(runtime, caller, call.timeout)[-_SESSIONS_LISTED:]
    return Result("\n".join(map(wording.receipt, unseen)) or "None of your messages is unseen.")


def search(call: Call) -> Result:
    from peerpost.mcp import search_tool

    return Result(search_tool.search(call))


def watch(call: Call) -> Result:
    from peerpost.sessions import watching

    runtime, event = call.runtime, call.arguments.get("event", "any")
    if event not in watching.EVENTS:
        raise UsageError("usage", f"event must be one of {', '.join(watching.EVENTS)}.")
    presence.scan(runtime)
    wanted = watching.prepare(runtime, call.caller, call.arguments["address"], event)
    watching.start(runtime, wanted)
    session = roster.Describer(runtime)(wanted.session)
    how = "inbox will tell you" if call.caller.is_mailbox else "End your turn: a notice wakes you"
    return Result(f"Watching {session.address}, now {wording.activity(session)}. {how}.")


BY_NAME: dict[str, Callable[[Call], Result]] = {
    "whoami": whoami,
    "set_name": set_name,
    "who": who,
    "show": show,
    "send": send,
    "inbox": read_inbox,
    "status": status,
    "search": search,
    "watch": watch,
}
