"""The real Claude Code, with mail in flight at each kill, Esc, model error and compaction."""

import re
import sys
import time
from contextlib import closing, suppress

from soak.books import Books, connect, givings, unseen
from tests.faults.conversation import pieces_in
from tests.rig import rpc
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.model import Fail, Model, Stall
from tests.rig.scripts import blocking_tool
from tests.rig.waiting import until

_NAMES = ("api", "web")
_PATIENCE_S = 120


class Soak:
    """Each fault sends its first letter itself, so that it can aim at that letter's turn."""

    def __init__(self, home, model, claude, chance):
        self.home, self.model, self.claude, self.chance = home, model, claude, chance
        self.books, self._sender = Books(), rpc.host(home, "ann")
        self.windows = {name: claude.start("--name", name) for name in _NAMES}
        self._prompts = 0
        for name in _NAMES:
            self.windows[name].turn(self.prompt())

    def prompt(self):
        self._prompts += 1
        return f"go on {self._prompts}."

    def send(self, name, step=None, *, wake=True):
        """`step` answers the first request that has the letter."""
        padding = 20_000 if self.chance.random() < 0.02 and not step else self.chance.randrange(300)
        body, sent = self.books.write(self.windows[name].id, padding)
        if step:
            self.model.on(body, step, session=sent.recipient)
        receipt = self._sender.call("send", to=name, text=body, wake=wake)
        sent.id = re.search(r"\bm\w{9}\b", receipt)[0]
        return body

    def stall(self, name):
        self.send(name, stall := Stall())
        assert stall.reached.wait(_PATIENCE_S), self.windows[name].screen()

    def restart(self, name):
        self.windows[name].kill()
        self.send(name)
        self.windows[name] = self.claude.resume(self.windows[name].id)

    def kill_at_a_random_moment(self, name):
        self.send(name)
        time.sleep(self.chance.random() * 0.4)
        self.restart(name)

    def kill_during_a_request(self, name):
        self.stall(name)
        self.restart(name)

    def kill_during_a_tool_call(self, name):
        with blocking_tool(self.home, self.model, self.windows[name]):
            self.send(name)
            self.restart(name)

    def escape_from_a_turn_that_mail_began(self, name):
        self.stall(name)
        self.windows[name].escape()
        self.windows[name].wait_idle()

    def escape_from_a_typed_prompt(self, name):
        """The prompt leaves the conversation, with the mail that hung on it."""
        window, stall = self.windows[name], Stall()
        self.send(name, wake=False)
        self.model.on(prompt := self.prompt(), stall, session=window.id)
        window.submit(prompt)
        assert stall.reached.wait(_PATIENCE_S), window.screen()
        window.escape()
        window.wait_idle()
        window.terminal.wait_for(f"❯\N{NO-BREAK SPACE}{prompt}")
        window.terminal.press("C-u")

    def model_error(self, name):
        window, body = self.windows[name], self.send(name, Fail())
        until(lambda: any(body in r.text for r in window.requests()), _PATIENCE_S, window.screen)
        window.wait_idle()

    def compaction_of_unanswered_mail(self, name):
        self.model_error(name)
        self.compaction(name, sends=False)

    def compaction(self, name, *, sends=True):
        window = self.windows[name]

        def boundaries():
            return self.claude.transcript(window.id).read_bytes().count(b'"compact_boundary"')

        before = boundaries()
        window.submit("/compact")
        if sends:
            self.send(name)
        until(lambda: boundaries() > before, _PATIENCE_S, window.screen)

    def settle(self, store):
        """With no keystroke if that is enough, or else with the person's next prompts."""
        for _ in range(4):
            with suppress(AssertionError):
                return until(lambda: not unseen(store), timeout=15)
            self.books.happenings["prompts typed because mail waited"] += 1
            for window in self.windows.values():
                window.wait_idle()
                window.turn(self.prompt())
        return False

    def copy_the_models_log(self):
        offset, answered = time.time() - time.monotonic(), set()
        for request in self.model.log:
            if request.answered and not request.side_call:
                context = list(dict.fromkeys(pieces_in(request.text)))
                fresh = [p for p in context if (request.session_id, p.token) not in answered]
                answered |= {(request.session_id, piece.token) for piece in fresh}
                self.books.given += givings(request.session_id, context, fresh, request.at + offset)


FAULTS = (
    Soak.kill_at_a_random_moment,
    Soak.escape_from_a_typed_prompt,
    Soak.model_error,
    Soak.compaction,
    Soak.kill_during_a_request,
    Soak.escape_from_a_turn_that_mail_began,
    Soak.compaction_of_unanswered_mail,
    Soak.kill_during_a_tool_call,
)


def run(home, messages, faults, chance, deadline):
    with closing(Model()) as model, closing(ClaudeCode(home, model)) as claude:
        claude.install()
        soak = Soak(home, model, claude, chance)
        with closing(connect(home.state / "store.db")) as store:
            for number in range(faults):
                fault, name = FAULTS[number % len(FAULTS)], chance.choice(_NAMES)
                soak.windows[name].wait_idle()
                fault(soak, name)
                soak.books.happenings[fault.__name__.replace("_", " ")] += 1
                while len(soak.books.sent) < messages * (number + 1) // faults - 1:
                    soak.send(chance.choice(_NAMES))
                    time.sleep(chance.random() * 0.1)
                soak.send(name)
                soak.settle(store)
                print(f"{len(soak.books.sent)} messages, {number + 1} faults", file=sys.stderr)
                if time.time() > deadline:
                    break
        soak.copy_the_models_log()
    return soak.books
