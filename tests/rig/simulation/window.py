"""One process of the simulated client. It loses text in the ways that Claude Code was seen to."""

import shutil

from peerpost.actions import reading
from peerpost.actions.calls import ToolCall
from peerpost.clients.protocol import Answer, Sighting
from peerpost.core.names import GivenName
from peerpost.courier import hooks
from peerpost.courier.loop import DeliveryLoop
from peerpost.runtime.listening import Timeout
from tests.rig.simulation.conversation import Conversation
from tests.rig.simulation.world import CLIENT, Process

_TAG = '<cross-session-message from="peerpost:ann">'


class Window:
    """`ledger` is told what is handed over and what the model answers to."""

    def __init__(self, world, ledger, session_id, name=None, *, parent=None):
        self.world, self.ledger = world, ledger
        self.process = Process(world)
        self._start_courier()
        self.queue, self.mishaps = [], []
        self.is_rung = False
        self.name = name
        if parent:
            shutil.copy(parent.conversation.path, self._path(session_id))
        self.open(session_id, shown_as="inherited" if parent else "found")
        world.windows.append(self)

    def _path(self, session_id):
        return self.world.folder / f"{self.world.client_ids.get(session_id, session_id)}.jsonl"

    @property
    def client_id(self):
        return self.world.client_ids.get(self.id, self.id)

    def open(self, session_id, *, shown_as, after_clear=False):
        """The client shows an old name again with a new date."""
        self.id, self._after_clear = session_id, after_clear
        self.conversation = Conversation(session_id, self._path(session_id))
        self.given_names = [GivenName(self.name, self.world.now(), shown_as)] if self.name else []
        self._typed_at, self._left_over = None, set(self.queue)
        self._become("idle")

    def sighting(self):
        return Sighting(
            self.client_id,
            "running",
            root=str(self.world.folder),
            cwd="/shop",
            transcript=str(self.conversation.path),
            display_name=self.name,
            activity=self.activity,
            activity_since=self._since,
            process=self.process.key,
            given_names=tuple(self.given_names),
            after_clear=self._after_clear,
            sources=(self.process.key,),
        )

    def _become(self, activity):
        self.activity, self._since = activity, self.world.now()

    def rename(self, name):
        self.name = name
        self.given_names.append(GivenName(name, self.world.now()))

    def close(self, written=1.0):
        self.conversation.flush(written)
        self.world.windows.remove(self)
        self.process.end()

    # peerpost's processes

    def reconnect(self):
        """The client restarts a courier that was killed only when its person asks."""
        if not self.courier.is_alive:
            self._start_courier()

    def _start_courier(self):
        self.courier = Process(self.world)
        self._loop = DeliveryLoop(self.courier.runtime, CLIENT)

    def run_courier(self, *, is_last=False):
        if self.courier.is_alive:
            with self.world.running(self.courier):
                self._loop.round(is_last=is_last)

    def hook(self, event, **fields):
        payload = {
            "hook_event_name": event,
            "session_id": self.client_id,
            "process": self.process.key,
        }
        is_command = event in ("SessionStart", "FileChanged")
        answer = Answer()
        if is_command or self.courier.is_alive:
            with self.world.running(None if is_command else self.courier) as runtime:
                nudge = None if is_command else self._loop.nudge
                answer = hooks.handle(runtime, CLIENT, payload | fields, {}, nudge)
        self.ledger.handed_over(self.id, answer.context)
        return answer

    def _read_inbox(self, *, adopt):
        text = ""
        with self.world.running(self.courier) as runtime:
            call = ToolCall(runtime, CLIENT, {})
            if adopt:
                self.ledger.may_adopt(self.id)
            with reading.read(call, Timeout(0), for_model=True, adopt=adopt) as found:
                text = found.text
        self.ledger.handed_over(self.id, text)
        return text

    # The client's own life

    def receive(self, session_id, route, text):
        mishap = self.mishaps.pop() if self.mishaps else None
        if mishap == "refuse":
            raise ConnectionRefusedError
        self.ledger.handed_over(session_id, text)
        if mishap == "swallow" or session_id != self.id:
            return
        if route.room:
            self.queue.append(f"{_TAG}\n{text}\n</cross-session-message>")
            self.conversation.note_queued(self.queue[-1])
        else:
            self.is_rung = True

    def wake(self):
        """What an idle client does at once."""
        if self.is_rung:
            self.is_rung = False
            if text := self.hook("FileChanged", file_path=str(self.world.folder)).context:
                self.queue.append(f"<task-notification>{text}")
        while self.activity == "idle" and self.queue:
            self._begin_turn(self.queue.pop(0))

    def type(self):
        self.wake()
        if self.activity == "idle":
            typed_at = len(self.conversation.chain)
            self._begin_turn("go on")
            self._typed_at = typed_at

    def _begin_turn(self, prompt):
        self._become("busy")
        if (answer := self._submit(prompt)).denial:
            self._become("idle")
            return
        self.conversation.add_prompt(prompt)
        self._add_context(answer)

    def _submit(self, prompt):
        answer = self.hook("UserPromptSubmit", prompt=prompt)
        # With no courier, nothing can stop a frame that the queue kept across a switch.
        is_unguarded = prompt in self._left_over and not self.courier.is_alive
        return Answer(denial="left out of the model") if is_unguarded else answer

    def _add_context(self, answer):
        if answer.context:
            self.conversation.add_context(answer.context)

    def step(self, outcome="answer"):
        """The request that is in flight comes to its end."""
        if self.activity == "idle":
            self.wake()
            return
        typed_at, self._typed_at = self._typed_at, None
        if outcome == "escape":
            if typed_at is None:
                self.conversation.add_prompt("[Request interrupted by user]")
            else:
                del self.conversation.chain[typed_at:]
            self._become("idle")
        elif outcome == "error":
            self.conversation.add_error()
            self.hook("StopFailure")
            self._become("idle")
        else:
            self.ledger.answered(self.id, self.conversation.pieces)
            self.conversation.add_response()
            self._end_turn() if outcome == "answer" else self._use_tool(outcome)

    def _end_turn(self):
        self._add_context(answer := self.hook("Stop"))
        if not answer.context:
            self._become("idle")

    def _use_tool(self, tool):
        reads = tool in ("inbox", "adopt") and self.courier.is_alive
        self.conversation.add_result(self._read_inbox(adopt=tool == "adopt") if reads else "done")
        self._add_context(self.hook("PostToolBatch", tool_calls=[{"tool_name": "Bash"}]))
        while self.queue:
            answer = self._submit(text := self.queue.pop(0))
            if not answer.denial:
                self.conversation.add_absorbed(text)
                self._add_context(answer)

    def compact(self):
        self._typed_at = None
        self.conversation.compact()
