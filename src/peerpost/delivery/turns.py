"""The turn in which a session works on its mail, and what follows when it ends.

A turn that is cut short gets one reminder. One that is about to end with a task unanswered gets one
nudge. If it ends so all the same, the asker is told, and is given the turn's last text.
"""

import json
from contextlib import suppress

from peerpost.clients.protocol import Sighting
from peerpost.core import envelope, limits
from peerpost.core.records import Draft, Note, Turn, is_remote
from peerpost.core.text import some, storable
from peerpost.delivery import queueing, tasks, transitions
from peerpost.delivery.gating import Gate
from peerpost.runtime import notices
from peerpost.runtime.context import Runtime
from peerpost.runtime.remote import Target
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import callers, presence
from peerpost.sessions.callers import Caller
from peerpost.store.rows import Mail, OpenTurn, SessionRow

_LAST_TEXT_CHARS = 30_000


def check(runtime: Runtime, snapshot: Snapshot, row: SessionRow, sighting: Sighting | None) -> None:
    for turn in runtime.store.tasks.open_turns(row.id):
        mail = runtime.mail(turn.delivery)
        ended_at, failed_at = row.turn_ended_at or 0, row.turn_failed_at or 0
        since = _since(runtime, turn)
        has_ended, has_failed = ended_at > since, failed_at > max(since, ended_at)
        is_killed = not has_ended and was_killed(runtime, turn.process, sighting)
        is_overdue = has_failed and runtime.now() - failed_at >= limits.REMINDER_AFTER_ERROR_S
        if mail is None or mail.task not in (None, "open"):
            runtime.store.tasks.close_turn(turn)
        elif sighting and (is_overdue or is_killed):
            _go_on(runtime, snapshot, mail, turn, sighting, failed_at)
        elif not has_failed and _is_over(runtime, snapshot, turn, sighting, has_ended=has_ended):
            _end(runtime, snapshot, row, mail, turn)


def _since(runtime: Runtime, turn: OpenTurn) -> float:
    """A date in the future is from before the clock was set back: earlier than all since."""
    return turn.since if turn.since <= runtime.now() else 0


def was_killed(runtime: Runtime, process: str | None, sighting: Sighting | None) -> bool:
    """Whether that process has ended, and the session runs again in another."""
    # The scan may have caught that very process just before it died.
    if not (sighting and sighting.process and process) or sighting.process == process:
        return False
    return runtime.life.of(process) == "stopped"


def _is_over(
    runtime: Runtime,
    snapshot: Snapshot,
    turn: OpenTurn,
    sighting: Sighting | None,
    *,
    has_ended: bool,
) -> bool:
    """No hook tells of Esc, but idleness does."""
    if sighting is None or not sighting.activity or was_killed(runtime, turn.process, sighting):
        return has_ended
    if sighting.activity != "idle":
        return False
    # A resumed session is idle for a moment before its reminder starts a turn.
    grace_s = limits.LOSS_GRACE_S if turn.reminded and not has_ended else limits.TRANSCRIPT_LAG_S
    idle_since = sighting.activity_since or 0
    has_rested = abs(snapshot.taken_at - idle_since) > grace_s
    return has_rested and (has_ended or _since(runtime, turn) < idle_since)


def _go_on(
    runtime: Runtime,
    snapshot: Snapshot,
    mail: Mail,
    turn: OpenTurn,
    sighting: Sighting,
    failed_at: float,
) -> None:
    """After a kill or a model error. Reminded before, it gets no second reminder."""
    with runtime.store.transaction():
        if not runtime.store.tasks.close_turn(turn):  # another process got here first
            return
        if not turn.reminded:
            advice = "Its sender still waits for your answer; `inbox` with all shows it."
            remind(runtime, snapshot, mail, advice if mail.task else "Carry on with it.")
        if mail.task and turn.reminded and turn.process == sighting.process:
            _give_up(runtime, mail, "its model failed again after a reminder")
        elif mail.task:
            since = max(turn.since, failed_at) if turn.reminded else runtime.now()
            runtime.store.tasks.open_turn(
                turn._replace(process=sighting.process, since=since, reminded=True)
            )


def remind(runtime: Runtime, snapshot: Snapshot, mail: Mail, advice: str) -> None:
    text = (
        f"Your turn on message {mail.message_id} from {runtime.address(mail.sender)} was cut "
        f"short. {advice}"
    )
    # If it has come back without its permission prompts, a wake would get around the hold.
    verdict = Gate(runtime, snapshot, runtime.session(mail.recipient)).verdict_on(mail)
    notices.tell(
        runtime, mail.recipient, Note("reminder", text), mail.id, wakes=verdict.rule == "accept"
    )


def nudge(runtime: Runtime, row: SessionRow, process: str | None) -> None:
    """As a turn is about to end: leave a notice for each task in it that has no final answer."""
    store = runtime.store
    in_context = {
        turn.delivery for turn in store.tasks.open_turns(row.id) if turn.process == process
    }
    in_context |= {
        o.delivery or 0 for o in store.offers.to(row.id) if o.status == "recorded" and o.is_last
    }
    for mail in store.tasks.open_for(row.id):
        task = store.tasks.get(mail.id)
        if mail.id not in in_context or not task or task.nudged_at or _is_waiting(runtime, mail):
            continue
        asker, id_ = runtime.address(mail.sender), mail.message_id
        text = (
            f"{asker} waits for your answer to {id_}, and does not see what you write here. Use "
            f"peerpost's send tool with reply_to={id_}, or run: peerpost reply {id_} TEXT"
        )
        store.tasks.set_nudged(mail.id, runtime.now())
        notices.tell(runtime, row.id, Note("nudge", text), mail.id, wakes=True)


def _is_waiting(runtime: Runtime, mail: Mail) -> bool:
    """Whether its recipient has asked for something in turn, and will be woken by the outcome.

    Only a later ask counts, so two sessions can never each be excused by the other.
    """
    store, session_id = runtime.store, mail.recipient
    return store.tasks.is_waiting(session_id, mail.id) or store.mail.has_answer_coming(
        session_id, mail.message
    )


def _end(runtime: Runtime, snapshot: Snapshot, row: SessionRow, mail: Mail, turn: OpenTurn) -> None:
    store = runtime.store
    if not (task := store.tasks.get(mail.id)):
        with store.unsynced_transaction():
            store.tasks.close_turn(turn)
        return
    quiet_s = abs(runtime.now() - max(task.progress_at or 0, row.turn_ended_at or 0))
    if (task.progress_at and quiet_s < limits.PROGRESS_GRACE_S) or _is_waiting(runtime, mail):
        return
    may_pass_on = turn.began_turn and not is_remote(mail.sender)
    text = _last_text(runtime, row, mail, task.nudged_at) if may_pass_on else ""
    with store.transaction():
        if (
            store.tasks.close_turn(turn)
            and _give_up(runtime, mail, "the turn ended with no answer")
            and text
        ):
            _pass_on(runtime, snapshot, row, mail, text, wakes=task.wakes)


def _give_up(runtime: Runtime, mail: Mail, cause: str) -> bool:
    what = f"was seen, but {cause}"
    if written := runtime.store.mail.written_since(mail.sender, mail.recipient, mail.message):
        what += f", unless that is {some(written)}, which names no question"
    return note_unanswered(runtime, mail, what)


def note_unanswered(runtime: Runtime, mail: Mail, what: str) -> bool:
    """Within a transaction. False if an answer has come after all."""
    if not tasks.move(runtime, mail, "silence"):
        return False
    kept = [note for note in mail.stored_notes if note.code != "unanswered"]
    runtime.store.mail.set_notes(mail.id, json.dumps([*kept, Note("unanswered", f"it {what}")]))
    if is_remote(mail.sender):
        transitions.tell_sender(runtime, mail, "unanswered", what)
    else:
        tasks.report(runtime, mail, f"{what}. Ask again or cancel it; a late answer still counts")
        tasks.announce(runtime, mail.sender)
    return True


def _last_text(runtime: Runtime, row: SessionRow, mail: Mail, nudged_at: float | None) -> str:
    """What the model last wrote, and what it had last written before the nudge.

    Nothing if its person has typed since the ask, and nothing that came after other mail.
    """
    said: list[Turn] = []
    with suppress(OSError):
        transcript = presence.transcript_of(runtime, row)
        for turn in (
            runtime.client(row.client).transcripts.last_turns(transcript) if transcript else ()
        ):
            frames = [*filter(None, envelope.outer_frames(turn.text).values())]
            if turn.role == "assistant":
                said.append(turn)
            elif turn.role != "tool" and mail.message_id in frames:
                earlier = next((t for t in said if nudged_at and (t.at or 0) <= nudged_at), None)
                texts = dict.fromkeys(each.text for each in (earlier, *said[:1]) if each)
                return storable("\n\n".join(text[-_LAST_TEXT_CHARS:] for text in texts))
            elif turn.role == "user":
                break
            elif turn.role == "peer" and not all(_follows(runtime, mail, each) for each in frames):
                said.clear()
    return ""


def _follows(runtime: Runtime, ask: Mail, message_id: str) -> bool:
    """Whether the message is the asker's own, and no new task."""
    later = runtime.store.mail.deliveries_of(message_id)
    return bool(later) and later[0].sender == ask.sender and not later[0].asks


def _pass_on(
    runtime: Runtime, snapshot: Snapshot, row: SessionRow, mail: Mail, text: str, *, wakes: bool
) -> None:
    """As mail from that session, so that it is framed as a peer's word and obeys all policies."""
    mode = callers.mode_of(runtime, snapshot, row, presence.sighting_of(runtime, snapshot, row.id))
    writer, asker = Caller(row.id, mode, False, row.id), runtime.session(mail.sender)
    label = f"Not a reply: the last text of the turn that left {mail.message_id} unanswered."
    draft = Draft(
        asker.id,
        f"{label}\n\n{text}",
        mail.message_id,
        wake=wakes,
        if_stopped="queue",
        outcome="not-a-reply",
    )
    message = queueing.add_message(runtime, writer, draft, mail.hops + 1)
    target = Target(asker, in_group=True)  # a refusal is then recorded, and not raised
    queueing.queue(
        runtime, snapshot, writer, draft, target, Gate(runtime, snapshot, asker), message
    )
