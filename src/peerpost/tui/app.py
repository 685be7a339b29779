"""The application: it keeps the screens up to date, and turns keys into actions."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import App, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from peerpost.actions import consent, reading, sessions, workers, writing
from peerpost.actions.calls import Call, Timeout
from peerpost.actions.overview import Item, Overview
from peerpost.core import limits, wording
from peerpost.core.errors import PeerpostError, unexpected
from peerpost.core.records import MAILBOX, Draft, Problem, Session, is_remote
from peerpost.core.text import unbroken
from peerpost.core.workers import Order, Started
from peerpost.tui import lines, pages
from peerpost.tui.board import Board
from peerpost.tui.composer import Composer
from peerpost.tui.new_worker import NewWorker
from peerpost.tui.pages import Block, Help, Page
from peerpost.tui.prose import Prose

Result = TypeVar("Result")
_TICK_S = 0.3
_TURNS = 6
_FORMS = (Composer, NewWorker)


class Top(App[None]):
    CSS_PATH = "top.tcss"
    TITLE = "peerpost top"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,ctrl+c", "quit"),
        Binding("enter", "open"),
        Binding("a", "decide(True)"),
        Binding("d", "decide(False)"),
        # With priority, so that what is typed straight after them is text, and no command.
        Binding("w", "write", priority=True),
        Binding("r", "reply", priority=True),
        Binding("n", "start", priority=True),
        Binding("u", "resume"),
        Binding("x", "offer_stop"),
        Binding("y", "stop"),
        Binding("t", "attach"),
        Binding("s", "toggle_stopped"),
        Binding("c,ctrl+o", "copy"),
        Binding("question_mark", "help"),
    ]

    def __init__(self, overview: Overview) -> None:
        super().__init__()
        self.theme = "ansi-dark"  # top.tcss takes out all that assumes a dark background
        self.animation_level = "none"
        self.board = Board()
        self._overview = overview
        # One runtime serves one thread, and a locked store must not freeze the keys.
        self._thread = ThreadPoolExecutor(1)
        self._opened: Item | Session | None = None
        self._outcome: tuple[object, Text] | None = None  # shown while the cursor stays there
        self._fault: Text | None = None
        self._unsent: dict[tuple[str | None, str | None], Draft] = {}
        self._stop_question: Text | None = None

    def get_default_screen(self) -> Board:
        return self.board

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_typing = isinstance(self.screen, _FORMS) or isinstance(self.focused, Input)
        return not (is_typing and action in ("write", "reply", "start", "quit"))

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    def on_unmount(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _call(self, work: Callable[[Overview], Result]) -> Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(work, self._overview))
        except PeerpostError:
            raise
        except Exception as error:
            raise unexpected(error) from error

    async def _follow(self) -> None:
        while self.is_running:
            await self._update()
            await asyncio.sleep(_TICK_S)

    async def _update(self) -> None:
        try:
            if (picture := await self._call(Overview.look)) and self.is_running:
                self._fault = None
                self.board.show(picture)
                if isinstance(page := self.screen, Page):
                    page.show(await self._call(page.read))
        except PeerpostError as error:
            self._overview.invalidate()
            self._fault = Text(f"Not up to date: {unbroken(error.message)}", "red")
            await self._explain()

    @property
    def _subject(self) -> object:
        if not self.is_running or isinstance(self.screen, Help):
            return None
        if not isinstance(self.screen, Page):
            return self.board.subject if self.screen is self.board else None
        items = self.board.picture.items if self.board.picture else []
        return next((each for each in items if _key(each) == _key(self._opened)), self._opened)

    async def on_listing_moved(self) -> None:
        await self._explain()

    async def _explain(self) -> None:
        """The lines at the bottom: about what the cursor is on, and the keys that apply."""
        if not self.is_running or isinstance(screen := self.screen, _FORMS):
            return
        subject = self._subject
        if self._outcome and self._outcome[0] != _key(subject):
            self._outcome = None
        text = self._fault or (self._outcome and self._outcome[1]) or await self._about(subject)
        for place in screen.query(".outcome").results(Prose):
            place.update(text, self._fault.plain if self._fault else lines.advice(subject))
        is_held = isinstance(subject, Item) and subject.mail.state == "held"
        keys = [("esc", "back")] if isinstance(screen, Page) else [("enter", "open")]
        keys += [("a", "approve"), ("d", "deny")] if is_held else []
        keys += [("r", "reply")] if isinstance(subject, Item) and subject.to.you else []
        keys += _session_keys(subject)
        keys += [("c", "copy")] if self._commands() else []
        keys += [] if isinstance(screen, Help) else [("w", "write")]
        if screen is self.board:
            keys += [("tab", "switch"), *([] if len(keys) > 3 else [("/", "filter")])]
            keys += [("?", "help"), ("q", "quit")]
        for line in screen.query(".keys").results(Static):
            line.update(lines.keys(*keys))

    async def _about(self, subject: object) -> Text:
        if isinstance(subject, Problem):
            return Text(unbroken(subject.message))
        if isinstance(subject, Session):
            return Text(lines.about(subject) if self.board.is_active else "")
        if not isinstance(subject, Item):
            return Text()
        try:
            receipt = await self._call(lambda view: view.receipt(subject.mail.message_id))
        except PeerpostError as error:
            return Text(unbroken(error.message), "red")
        return Text(lines.about_mail(subject, receipt))

    async def _report(self, outcome: Text) -> None:
        self._overview.invalidate()
        await self._update()
        self._outcome = _key(self._subject), outcome
        await self._explain()

    async def action_open(self) -> None:
        subject = self._subject
        if self.screen is not self.board or not isinstance(subject, Item | Session):
            return
        if isinstance(subject, Item):
            page = Page("Thread", lambda view: _thread(view, subject))
        else:
            page = Page(subject.address, lambda view: _session(view, subject.id))
        self._opened = subject
        await self.push_screen(page)
        try:
            page.show(await self._call(page.read))
            if isinstance(subject, Item) and subject.to.you:
                await self._call(lambda view: _collect(view, subject))
        except PeerpostError as error:
            await self._report(Text(unbroken(error.message), "red"))
        await self._explain()

    async def action_decide(self, approve: bool) -> None:
        item = self._subject
        if not (isinstance(item, Item) and item.mail.state == "held"):
            return
        try:
            await self._call(lambda view: _decide(view, item, approve=approve))
            verb = "Approved" if approve else "Denied"
            await self._report(Text(f"{verb} {item.mail.message_id} for {item.to.address}."))
        except PeerpostError as error:
            await self._report(Text(unbroken(error.message), "red"))

    async def action_toggle_stopped(self) -> None:
        if self.screen is self.board:
            self.board.everyone = self._overview.everyone = not self._overview.everyone
            self._overview.invalidate()

    async def action_help(self) -> None:
        if not isinstance(self.screen, _FORMS):
            await self.push_screen(page := Help())
            page.show(page.read(self._overview))
            await self._explain()

    def _commands(self) -> list[str]:
        found = self.screen.query(".outcome").results(Prose) if self.screen_stack else ()
        return [command for prose in found for command in prose.commands]

    def action_copy(self) -> None:
        """Not every terminal lets a program set the clipboard, so it is also printed to select."""
        if not (commands := self._commands()):
            return
        self.copy_to_clipboard(commands[0])
        with suppress(SuspendNotSupported), self.suspend(), suppress(EOFError, KeyboardInterrupt):
            print("", *commands, "", sep="\n")
            input("Copied, if this terminal allows that. Enter goes back. ")

    async def action_write(self) -> None:
        subject = self._subject
        if isinstance(subject, Item):
            subject = subject.sender if subject.to.you else subject.to
        to = subject.address if isinstance(subject, Session) and not subject.you else ""
        await self._write(Draft(to, ""))

    async def action_reply(self) -> None:
        if isinstance(item := self._subject, Item) and item.to.you:
            await self._write(Draft(item.sender.handle, "", reply_to=item.mail.message_id))

    async def _write(self, blank: Draft) -> None:
        key, outcome = (blank.to, blank.reply_to), Text()

        async def send(draft: Draft) -> None:
            outcome.append(await self._call(lambda view: _send(view, draft)))

        async def close(unsent: Draft | None) -> None:
            if unsent is None:
                await self._report(outcome)
            elif unsent.text:
                self._unsent[key] = unsent

        sessions = self.board.picture.sessions if self.board.picture else []
        addresses = [*sorted(each.address for each in sessions), "+repo"]
        await self.push_screen(Composer(self._unsent.pop(key, blank), addresses, send), close)

    async def _aside(self, work: Callable[[Call, Timeout], Result]) -> Result:
        """For what takes a while: the screen stays up to date, and quitting ends the wait."""
        timeout = Timeout(limits.LAUNCH_WAIT_S)

        def run() -> Result:
            with self._overview.separate_call() as call:
                return work(call, timeout)

        try:
            return await asyncio.to_thread(run)
        except PeerpostError:
            raise
        except Exception as error:
            raise unexpected(error) from error
        finally:
            timeout.cancel()

    async def _carry_out(self, meanwhile: str, work: Callable[[Call, Timeout], str]) -> None:
        await self._report(Text(meanwhile))
        try:
            outcome = Text(unbroken(await self._aside(work)))
        except PeerpostError as error:
            outcome = Text(unbroken(error.message), "red")
        await self._report(outcome)

    async def action_start(self) -> None:
        async def start(order: Order) -> Started:
            return await self._aside(lambda call, timeout: workers.start(call, order, timeout))

        async def close(outcome: Text | None) -> None:
            if outcome:
                await self._report(outcome)

        folder = session.cwd if (session := _agent(self._subject)) else None
        await self.push_screen(NewWorker(folder or "", start), close)

    def action_resume(self) -> None:
        if not (session := _agent(self._subject)):
            return

        def resume(call: Call, timeout: Timeout) -> str:
            return wording.resumed(workers.resume(call, session.id, timeout))

        self.run_worker(self._carry_out(f"Resuming {session.address}…", resume))

    async def action_offer_stop(self) -> None:
        if session := _agent(self._subject):
            self._stop_question = Text(f"Stop {session.address}? Press y to stop it.", "bold")
            self._outcome = _key(self._subject), self._stop_question
            await self._explain()

    def action_stop(self) -> None:
        """Only while the question is shown, and the cursor is where it was asked."""
        subject, (asked_at, shown) = self._subject, self._outcome or (None, None)
        is_asked = shown and shown is self._stop_question and asked_at == _key(subject)
        if not (is_asked and (session := _agent(subject))):
            return

        def stop(call: Call, _: Timeout) -> str:
            return wording.stopped(workers.stop(call, session.id))

        self._stop_question = None
        self.run_worker(self._carry_out(f"Stopping {session.address}…", stop))

    async def action_attach(self) -> None:
        if not (session := _agent(self._subject)):
            return
        outcome = Text()
        with suppress(SuspendNotSupported), self.suspend():
            try:  # within, since Textual gives the terminal back only after a normal end
                with self._overview.separate_call() as call:
                    workers.attach(call, session.id)
            except Exception as error:
                fault = error if isinstance(error, PeerpostError) else unexpected(error)
                outcome = Text(unbroken(fault.message), "red")
        await self._report(outcome)


def _agent(subject: object) -> Session | None:
    """The session on this machine that the cursor is on, or that the mail there is for."""
    session = subject.to if isinstance(subject, Item) else subject
    if isinstance(session, Session) and session.client != MAILBOX and not is_remote(session.id):
        return session
    return None


def _session_keys(subject: object) -> list[tuple[str, str]]:
    if not (isinstance(subject, Session) and _agent(subject)):
        return []
    if subject.state == "stopped":
        return [("u", "resume")]
    return [("t", "attach"), ("x", "stop")] if subject.started_by else []


def _key(subject: object) -> object:
    if isinstance(subject, Item):
        return subject.mail.id
    return subject.id if isinstance(subject, Session) else subject


def _thread(view: Overview, item: Item) -> Sequence[Block]:
    return [*pages.thread(view.thread(item.mail.message_id), item.mail.message_id)]


def _session(view: Overview, session_id: str) -> Sequence[Block]:
    shown = sessions.show(view.call(), session_id, _TURNS)
    return [*pages.session(shown.session, shown.turns, shown.tasks)]


def _collect(view: Overview, item: Item) -> None:
    """As `inbox` does with what it has printed."""
    if item.mail.state in ("queued", "offered"):
        reading.ack(view.call(), item.mail.message_id)


def _decide(view: Overview, item: Item, *, approve: bool) -> None:
    consent.decide(view.call(), item.mail.message_id, item.to.id, approve=approve)


def _send(view: Overview, draft: Draft) -> str:
    return wording.receipt(writing.send(view.call(), draft, Timeout(0)))
