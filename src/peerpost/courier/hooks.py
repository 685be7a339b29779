"""Answering a client's hooks. With no mail, one costs two reads of the store."""

from collections.abc import Callable, Mapping
from typing import Any

from peerpost.clients.protocol import Answer, Hook, HookOutput
from peerpost.core import envelope, limits
from peerpost.courier import collisions, native, runs, screening
from peerpost.delivery import briefs, delivering, hook_offers, person
from peerpost.runtime import faults, listening, notices
from peerpost.runtime.context import Runtime
from peerpost.sessions import callers, conversations, presence, reconciling
from peerpost.store.rows import SessionRow


def handle(
    runtime: Runtime,
    client_name: str,
    payload: Mapping[str, Any],
    meta: Mapping[str, Any],
    on_session: Callable[[Mapping[str, Any], str], None] | None = None,
) -> HookOutput:
    """Raises whatever goes wrong. The faces turn that into no output: we never block a prompt."""
    client = runtime.client(client_name)
    hook = client.hooks.read(dict(payload), meta)
    # The id will stand in the first line of this session's frames.
    is_id = 0 < len(hook.session_id) <= limits.ADDRESS_CHARS and hook.session_id.isprintable()
    if not is_id or hook.kind == "other":
        return client.hooks.answer(hook, Answer())
    try:
        row = _session_of(runtime, client_name, hook)
        if on_session and not hook.subagent:
            on_session(meta, row.id)
        answer = _answer(runtime, row, hook)
    except Exception as error:
        if hook.mode == "asks" or envelope.MAIL_MARK not in hook.prompt:
            raise
        # Whether this mail must be held cannot be told. It is offered again.
        cause = faults.record(runtime.folder, "screening mail", error)
        answer = Answer(denial=f"peerpost kept back mail that it could not check ({cause}).")
    return client.hooks.answer(hook, answer)


def _session_of(runtime: Runtime, client_name: str, hook: Hook) -> SessionRow:
    runtime.follow_store()
    row = runtime.find_session(hook.session_id)
    if row is None or hook.kind == "start" or (row.state != "running" and hook.kind != "end"):
        presence.scan(runtime, only=[client_name])
        sighting = runtime.client(client_name).hooks.sight(hook)
        (sighting,) = conversations.attach(runtime, [sighting])
        row = reconciling.record(runtime, client_name, sighting)
    return row


def _answer(runtime: Runtime, row: SessionRow, hook: Hook) -> Answer:
    if hook.edited:
        collisions.note_edits(runtime, row, hook.edited)
    if not hook.subagent:
        runs.note_hook(runtime, row, hook)
        row = _note_turn(runtime, row, hook)
    if hook.kind == "tool":
        return _before_tool(runtime, row, hook)
    if hook.subagent:
        return Answer()
    if hook.kind == "knock":
        return Answer(denial=_for_person(runtime, row) or "peerpost has nothing to show any more.")
    if hook.prompt and (objection := screening.objection(runtime, row, hook)):
        return Answer(denial=_for_person(runtime, row) or objection)
    if hook.kind in ("start", "end") or runtime.store.offers.has_business(row.id):
        _note_moment(runtime, row, hook)
        is_all_there = _has_brought_all(runtime, row, hook)
        answer = Answer() if is_all_there else _answer_with_mail(runtime, row, hook)
        if hook.kind == "stop" and not answer.context:  # with any, the turn goes on
            runtime.store.sessions.end_turn(row.id, runtime.now())
        if not is_all_there:
            listening.ring(runtime, row.id, role="courier")
        return _with_previews(runtime, row, hook, answer)
    if row.rung_at and hook.route:
        runtime.store.sessions.note_wake_answered(row.id)
    return Answer()


def _note_moment(runtime: Runtime, row: SessionRow, hook: Hook) -> None:
    sessions = runtime.store.sessions
    if hook.by_person:
        with runtime.store.unsynced_transaction():
            runtime.store.tasks.note_typing(row.id)
    if hook.kind == "error":
        sessions.fail_turn(row.id, runtime.now())
    elif hook.kind == "end":
        sessions.note_last_moment(row.id, runtime.now())
    elif hook.kind in ("prompt", "step") and (row.turn_ended_at or row.turn_failed_at):
        with runtime.store.unsynced_transaction():
            # A frame that waited in the client until the last turn ended begins this one.
            for token in envelope.tokens_in(hook.prompt)[:1]:
                runtime.store.tasks.note_turn_begun(token, row.turn_ended_at)
            runtime.store.sessions.begin_turn(row.id)


def _has_brought_all(runtime: Runtime, row: SessionRow, hook: Hook) -> bool:
    """A prompt that is our own frame, with nothing behind it. The model should not wait for us."""
    is_ours = hook.kind == "prompt" and not hook.by_person and envelope.tokens_in(hook.prompt)
    return bool(is_ours) and not runtime.store.offers.has_more_to_offer(row.id)


def _answer_with_mail(runtime: Runtime, row: SessionRow, hook: Hook) -> Answer:
    snapshot = (
        presence.scan(runtime) if hook.kind == "start" else presence.look_at(runtime, [row.id])
    )
    gate = delivering.update(runtime, snapshot, row.id)
    if hook.kind == "start":
        runtime.store.sessions.set_guided(row.id, None)
    context = [briefs.at_start(runtime, snapshot, row.id, hook)] if hook.kind == "start" else []
    if hook.route:
        route = hook.route._replace(room=hook.route.room - sum(map(hook.route.size, context)))
        context.append(
            hook_offers.offer(runtime, snapshot, runtime.session(row.id), hook, route, gate)
        )
    is_shown = hook.can_show and hook.kind in ("start", "prompt", "step", "stop", "bell")
    return Answer(
        context="\n".join(filter(None, context)),
        for_person=_for_person(runtime, row) if is_shown else "",
    )


def _with_previews(runtime: Runtime, row: SessionRow, hook: Hook, answer: Answer) -> Answer:
    if not hook.can_show or runtime.client(row.client).traits.shows_mail:
        return answer
    previews = person.previews(runtime, f"{hook.prompt}\n{answer.context}")
    lines = [*(f"peerpost: {each}" for each in previews), answer.for_person]
    return answer._replace(for_person="\n".join(filter(None, lines)))


def _for_person(runtime: Runtime, row: SessionRow) -> str:
    taken = notices.take(runtime, row.id, "person")
    return "\n".join(f"peerpost: {notice.text}" for notice in taken)


def _note_turn(runtime: Runtime, row: SessionRow, hook: Hook) -> SessionRow:
    if hook.mode and (row.mode, row.mode_process) != (hook.mode, row.process):
        process = runtime.client(row.client).hooks.sight(hook).process
        if (row.mode, row.mode_process) != (hook.mode, process):
            runtime.store.sessions.set_mode(row.id, hook.mode, process)
            row = runtime.session(row.id)
    if row.turn_hops is not None and (hook.by_person or hook.worked):
        with runtime.store.unsynced_transaction():
            runtime.store.sessions.set_turn_hops(row.id, None)
    return row


def _before_tool(runtime: Runtime, row: SessionRow, hook: Hook) -> Answer:
    if hook.is_for_parent_only and hook.subagent:
        return Answer(denial=callers.SUBAGENT_REFUSAL)
    if hook.native_send:
        return Answer(denial=native.take_over(runtime, row, hook.native_send))
    warning = collisions.warning(runtime, row, hook.will_edit) if hook.will_edit else ""
    advice = native.FULL_ROSTER if hook.lists_sessions else warning
    return Answer(context=envelope.notices([advice] if advice else []))
