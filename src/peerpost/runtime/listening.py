"""Who waits for what. A listener arms its doorbell first and reads the store second.

courier  carries mail into a session
reader   waits in `inbox` or `ask`, and takes the session's mail itself meanwhile
waiter   waits for a receipt or a watch
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal

from peerpost.core import limits
from peerpost.core.errors import PeerpostError
from peerpost.core.records import MAILBOX
from peerpost.host import doorbell, processes
from peerpost.runtime.context import Runtime
from peerpost.store import database
from peerpost.store.rows import Listener, SessionRow

Role = Literal["courier", "reader", "waiter"]


def listeners(runtime: Runtime, session_id: str, role: Role | None = None) -> list[Listener]:
    rows = runtime.store.sessions.listeners(session_id)
    wanted = (row for row in rows if role in (None, row.role))
    return [row for row in wanted if runtime.life.of(row.process) == "running"]


def couriers(runtime: Runtime, session_id: str) -> list[Listener]:
    """The session's couriers that are in working order, in the order in which they came."""
    return [each for each in _serving(runtime, session_id) if not _trouble(runtime, each)]


def courier_of(runtime: Runtime, session_id: str) -> Listener | None:
    return next(iter(couriers(runtime, session_id)), None)


def courier_trouble(
    runtime: Runtime, session_id: str, process: str | None, opened_at: float
) -> str | None:
    """What is wrong with that client process's last courier since it opened the session."""
    own = [each for each in _serving(runtime, session_id) if each.client_process == process]
    if not own:
        return None
    sign = runtime.life.last_sign(own[-1].process)
    return None if sign and sign.at < opened_at else _trouble(runtime, own[-1])


def _serving(runtime: Runtime, session_id: str) -> list[Listener]:
    return [
        each
        for each in runtime.store.sessions.listeners(session_id)
        if each.role == "courier"
        and runtime.life.of(each.client_process or each.process) == "running"
    ]


def _trouble(runtime: Runtime, courier: Listener) -> str | None:
    if runtime.life.of(courier.process) != "running":
        return "its courier has ended"
    if processes.is_suspended(courier.process):
        return f"its courier (process {processes.pid_of(courier.process)}) is suspended"
    if not (sign := runtime.life.last_sign(courier.process)):
        return "its courier is from before an upgrade"
    if sign.fault:
        return f"its courier has failed ({sign.fault})"
    if abs(time.time() - sign.at) > limits.COURIER_SILENT_S:
        return "its courier does not respond"
    if processes.local_pid(courier.process) and not os.path.exists(courier.program or ""):
        return "the peerpost that its courier runs has been removed"
    return None


def state_of(runtime: Runtime, row: SessionRow) -> str:
    if row.client != MAILBOX:
        return "archived" if row.archived else row.state
    is_in_use = runtime.now() - row.active_at < limits.MAILBOX_IN_USE_S
    return "running" if is_in_use or listeners(runtime, row.id) else "stopped"


def ring(runtime: Runtime, *session_ids: str, role: Role | None = None) -> None:
    if ports := [each.port for one in session_ids for each in listeners(runtime, one, role)]:
        runtime.store.after_commit(lambda: doorbell.ring(ports))


def ring_for_mail(runtime: Runtime, session_id: str, *, wakes: bool) -> None:
    """Ring whoever would take new mail now. Call it in the transaction that stores the mail.

    A courier leaves it to a reader, who rings the courier on leaving, and quiet mail to a hook.
    """
    has_reader = listeners(runtime, session_id, "reader")
    if wakes or has_reader:
        ring(runtime, session_id, role="reader" if has_reader else "courier")


def arm(
    runtime: Runtime,
    session_id: str,
    role: Role,
    port: int,
    *,
    client_process: str | None = None,
    question: str | None = None,
) -> int:
    with runtime.store.unsynced_transaction():
        seq: int = runtime.store.sessions.add_listener(
            session=session_id,
            role=role,
            port=port,
            process=processes.own_key(),
            client_process=client_process,
            question=question,
            program=__file__ if role == "courier" else None,
        )
    return seq


def disarm(runtime: Runtime, seq: int, process: str | None = None) -> None:
    with runtime.store.unsynced_transaction():
        runtime.store.sessions.drop_listener(seq, process or processes.own_key())


class Timeout:
    """How long a call may wait. Another thread can end the wait."""

    def __init__(self, seconds: float) -> None:
        self.cancelled = False
        self._deadline = time.monotonic() + seconds
        self._port = 0

    @property
    def left_s(self) -> float:
        return 0 if self.cancelled else max(0, self._deadline - time.monotonic())

    def extend(self, seconds: float) -> None:
        self._deadline += seconds

    def cancel(self) -> None:
        self.cancelled = True
        doorbell.ring([self._port])

    @contextmanager
    def _armed(
        self, runtime: Runtime, session_id: str, role: Role, question: str | None
    ) -> Iterator[doorbell.Doorbell]:
        bell = doorbell.Doorbell()
        self._port = bell.port
        seq = arm(runtime, session_id, role, bell.port, question=question)
        try:
            yield bell
        finally:
            self._port = 0
            bell.close()
            with suppress(PeerpostError):  # it then counts as gone once this process ends
                disarm(runtime, seq)
                if role == "reader":
                    ring(runtime, session_id, role="courier")

    def rounds(
        self,
        runtime: Runtime,
        session_id: str,
        role: Role,
        *,
        question: str | None = None,
        stay: ExitStack | None = None,
    ) -> Iterator[None]:
        """Yields at once, then at each ring or poll until the time is up. Break out when done.

        Most waits are short, so polling begins fast. With `stay`, the listener remains until that
        is closed.
        """
        yield
        if not self.left_s:
            return
        began = time.monotonic()
        with ExitStack() as stack:
            bell = (stay or stack).enter_context(self._armed(runtime, session_id, role, question))
            yield
            while self.left_s:
                pause_s = max(limits.FAST_POLL_S, (time.monotonic() - began) / 10)
                bell.wait(min(pause_s, 1, self.left_s))
                if runtime.follow_store():
                    raise database.replaced(runtime.store.path)
                yield
