"""peerpost from Python, with the records and errors of the command line.

Each call opens the store for itself, so calls may come from any thread or forked process.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Literal, TypedDict, Unpack

from peerpost.actions import reading, sessions, workers, writing
from peerpost.actions.calls import Call, Timeout, open_runtime
from peerpost.core import limits
from peerpost.core.errors import UsageError, unexpected
from peerpost.core.hits import Query, Results
from peerpost.core.records import Draft, Inbox, Message, Receipt, Roster, Session, Task
from peerpost.core.text import one_line
from peerpost.core.workers import Order, Resumed, Started

Address = str | Session
Recipients = Address | Iterable[Address]
Path = str | os.PathLike[str]


class SendOptions(TypedDict, total=False):
    wake: bool | None  # True wakes groups too, and False nobody
    key: str | None  # a repeat with the same key sends nothing new
    expires: float  # seconds
    if_stopped: Literal["queue", "refuse"] | None


class Mailbox:
    """Acts as the mailbox `name`, like `peerpost --as NAME`.

    With no name it acts as a command would: as the agent session that it runs in, or else as
    the mailbox `terminal`. `home` is the state folder.
    """

    def __init__(self, name: str | None = None, *, home: Path | None = None) -> None:
        self._name, self._home = name, None if home is None else os.path.abspath(home)
        if name is not None:
            # So that others can write to it at once, and a name that is taken is refused here.
            with self._call() as call:
                call.caller  # noqa: B018

    def who(
        self, *, all: bool = False, repo: Path | None = None, space: str | None = None
    ) -> Roster:
        """The running sessions, here or in a Space; with `all`, stopped and archived ones too."""
        folder = None if repo is None else os.fspath(repo)
        with self._call() as call:
            return sessions.who(call, everyone=all, repo=folder, space=space)

    def send(
        self, to: Recipients, text: str, *, wait: float = 0, **options: Unpack[SendOptions]
    ) -> Receipt:
        """Store a message. `wait` is how many seconds to wait until it is seen or has ended."""
        return self._send(_draft(_addresses(to), text, options), wait)

    def reply(
        self,
        message: Message | Task | str,
        text: str,
        *,
        outcome: Literal["progress", "failed"] | None = None,
        wait: float = 0,
        **options: Unpack[SendOptions],
    ) -> Receipt:
        """Answer the session that wrote the message, whatever it is called now.

        It ends a task as done, unless `outcome` says that the work goes on or has failed.
        """
        _require(outcome in (None, "progress", "failed"), "outcome", "progress or failed", outcome)
        draft = _draft(None, text, options)._replace(reply_to=_id_of(message), outcome=outcome)
        return self._send(draft, wait)

    def ask(
        self,
        to: Recipients,
        text: str,
        *,
        wait: float = limits.ASK_WAIT_S,
        **options: Unpack[SendOptions],
    ) -> Receipt:
        """Send a question, and wait for the answers: they are the receipt's `replies`.

        The wait also ends when a question comes for the caller. Later answers arrive as mail.
        """
        draft, timeout = _draft(_addresses(to), text, options), _timeout(wait)
        with self._call() as call, writing.ask(call, draft, timeout, for_model=False) as answers:
            return answers.receipt

    def inbox(
        self, *, wait: float = 0, all: bool = False, ack: bool = True, limit: int = 50
    ) -> Inbox:
        """The mail that waits, oldest first. Without `ack` it is shown again until `ack()`."""
        timeout = _timeout(wait)
        _require(type(limit) is int and 1 <= limit <= 10_000, "limit", "from 1 to 10,000", limit)
        with (
            self._call() as call,
            reading.read(
                call, timeout, for_model=False, everything=all, limit=limit, is_final=ack
            ) as found,
        ):
            return found.inbox

    def ack(self, message: Message | str) -> None:
        """Acknowledge a message that was read with `inbox(ack=False)`."""
        with self._call() as call:
            reading.ack(call, _id_of(message))

    def status(self, message: Receipt | Message | Task | str, *, wait: float = 0) -> Receipt:
        """The receipt as it is now, with the body and each delivery's events."""
        timeout = _timeout(wait)
        with self._call() as call:
            return reading.status(call, _id_of(message), timeout)

    def tasks(self, *, all: bool = False) -> list[Task]:
        """The open and unanswered asks, oldest first; with `all`, finished ones too."""
        with self._call() as call:
            return reading.tasks(call, finished_too=all)

    def cancel(self, message: Receipt | Task | str) -> Receipt:
        """Take back a message that is still queued or held, or withdraw a task."""
        with self._call() as call:
            return writing.cancel(call, _id_of(message))

    def search(
        self,
        text: str,
        *,
        session: Address | None = None,
        repo: Path | None = None,
        client: str | None = None,
        since: datetime | float | None = None,
        page: int = 1,
        limit: int = 20,
    ) -> Results:
        """Literal text in the sessions' transcripts, newest first."""
        from peerpost.actions import searching

        _require(isinstance(text, str), "text", "a string", text)
        _require(type(page) is type(limit) is int, "page and limit", "whole numbers", (page, limit))
        moment = since.timestamp() if isinstance(since, datetime) else since
        _require(isinstance(moment, int | float | None), "since", "a datetime or a time", since)
        address = None if session is None else _address(session)
        folder = None if repo is None else os.fspath(repo)
        query = Query(text, address, folder, client, moment, page, limit)
        with self._call() as call:
            return searching.search(call, query)

    def start(
        self,
        name: str,
        *,
        client: str | None = None,
        folder: Path | None = None,
        worktree: bool = False,
        model: str | None = None,
        mode: str | None = None,
        task: str | None = None,
        wait: float = limits.LAUNCH_WAIT_S,
    ) -> Started:
        """Start a named session in the background, unless it runs. `task` goes to it as an ask."""
        _require(isinstance(name, str), "name", "a string", name)
        for key, value in {"client": client, "model": model, "mode": mode, "task": task}.items():
            _require(isinstance(value, str | None), key, "a string", value)
        _require(isinstance(folder, str | os.PathLike | None), "folder", "a path", folder)
        place, timeout = None if folder is None else os.fspath(folder), _timeout(wait)
        with self._call() as call:
            order = Order(name, client, place, bool(worktree), model, mode, task)
            return workers.start(call, order, timeout)

    def resume(
        self,
        sessions: Recipients | None = None,
        *,
        interrupted: bool = False,
        print: bool = False,
        wait: float = limits.LAUNCH_WAIT_S,
    ) -> list[Resumed]:
        """Bring these sessions back, or all that were cut off. With `print`, only list them."""
        is_one = (sessions is None) == bool(interrupted)
        _require(is_one, "sessions", "given, or else interrupted", sessions)
        timeout = _timeout(wait)
        with self._call() as call:
            if sessions is None:
                return workers.resume_interrupted(call, timeout, only_print=print)
            return workers.resume(call, _addresses(sessions), timeout, only_print=print)

    def stop(self, sessions: Recipients) -> list[Session]:
        """End these sessions. Their conversations stay, and no mail resumes them."""
        with self._call() as call:
            return workers.stop(call, _addresses(sessions))

    def attach(self, session: Address) -> int:
        """Give this process's terminal to the session, until it is left. Gives the exit status."""
        with self._call() as call:
            return workers.attach(call, _address(session))

    def _send(self, draft: Draft, wait: float) -> Receipt:
        timeout = _timeout(wait)
        with self._call() as call:
            return writing.send(call, draft, timeout)

    @contextmanager
    def _call(self) -> Iterator[Call]:
        try:
            with closing(open_runtime(self._home)) as runtime:
                yield Call(runtime, self._name)
        except OSError as error:
            raise unexpected(error) from error


def _require(holds: bool, name: str, expected: str, given: object) -> None:
    if not holds:
        raise UsageError("usage", f"{name} must be {expected}, not {one_line(repr(given), 40)}.")


def _timeout(wait: float) -> Timeout:
    _require(isinstance(wait, int | float) and wait >= 0, "wait", "seconds, from 0 up", wait)
    return Timeout(wait)


def _address(to: Address) -> str:
    _require(isinstance(to, str | Session), "An address", "a string or a Session", to)
    return to if isinstance(to, str) else to.id


def _addresses(to: Recipients) -> str:
    if isinstance(to, str | Session) or not isinstance(to, Iterable):
        return _address(to)
    return ",".join(map(_address, to))


def _id_of(message: Receipt | Message | Task | str) -> str:
    is_known = isinstance(message, Receipt | Message | Task | str) and message != ""
    _require(is_known, "message", "a message or its id", message)
    return message if isinstance(message, str) else message.id


def _draft(to: str | None, text: str, options: SendOptions) -> Draft:
    known = SendOptions.__annotations__
    for option in options:
        _require(option in known, "An option", f"wait or one of {', '.join(known)}", option)
    wake, key, if_stopped = options.get("wake"), options.get("key"), options.get("if_stopped")
    expires = options.get("expires", limits.QUEUE_S)
    _require(isinstance(text, str), "text", "a string", text)
    _require(isinstance(wake, bool | None), "wake", "True, False or None", wake)
    _require(isinstance(key, str | None), "key", "a string", key)
    _require(if_stopped in (None, "queue", "refuse"), "if_stopped", "queue or refuse", if_stopped)
    is_span = isinstance(expires, int | float) and 0 < expires < 10**10
    _require(is_span, "expires", "seconds, above 0", expires)
    return Draft(to, text, wake=wake, key=key, expires_s=expires, if_stopped=if_stopped)


_own = Mailbox()
who = _own.who
send = _own.send
reply = _own.reply
ask = _own.ask
inbox = _own.inbox
ack = _own.ack
status = _own.status
tasks = _own.tasks
cancel = _own.cancel
search = _own.search
start = _own.start
resume = _own.resume
stop = _own.stop
attach = _own.attach
