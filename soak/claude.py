"""The real Claude Code, with mail in flight at each kill, stall, move, Esc and the like."""

import re
import sys
import time
from contextlib import closing, suppress

from soak.books import Books, given_names
from tests.rig import rpc
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.model import Fail, Model, Stall
from tests.rig.scripts import blocking_tool, query
from tests.rig.simulation.conversation import pieces_in
from tests.rig.waiting import until

_NAMES = ("api", "web")
_PATIENCE_S = 120


class Soak:
    """Each fault sends its first letter itself, so that it can aim at that letter's turn."""

    def __init__(self, home, model, claude, chance):
        self.home, self.model, self.claude, self.chance = home, model, claude, chance
        self.books, self._sender = Books(met_a_kill=set()), rpc.host(home, "ann")
        self.windows = {name: claude.start("--name", name) for name in _NAMES}
        self.ids = {name: window.id for name, window in self.windows.items()}
        self._conversations = {}  # of the ids that went on with one
        self._prompts, self._profile = 0, home.text("profile").strip()
        for name in _NAMES:
            self.windows[name].turn(self.prompt())

    def prompt(self):
        self._prompts += 1
        return f"go on {self._prompts}."

    def send(self, name, step=None, *, wake=True):
        """`step` answers the first request that has the letter."""
        padding = 20_000 if self.chance.random() < 0.02 and not step else self.chance.randrange(300)
        body, sent = self.books.write(self.ids[name], padding)
        if step:
            self.model.on(body, step, session=self.windows[name].id)
        receipt = self._sender.call("send", to=f"{name}.{self._profile}", text=body, wake=wake)
        sent.id = re.search(r"\bm\w{9}\b", receipt)[0]
        return body

    def stall(self, name):
        self.send(name, stall := Stall())
        assert stall.reached.wait(_PATIENCE_S), self.windows[name].screen()

    def restart(self, name):
        window = self.windows[name]
        self.books.met_a_kill.update(self._unseen_ids())
        window.kill()
        if window.job:  # its supervisor would start it again
            self.claude.run("stop", window.job)
            until(lambda: not window.record())
        self.send(name)
        self.windows[name] = self.claude.resume(window.id)

    def _unseen_ids(self):
        return [id_ for (id_,) in query(self.home, "SELECT message_id FROM mail WHERE is_open")]

    def _in_a_terminal(self, name):
        """Only a session in a terminal gets a new id when it moves."""
        if self.windows[name].job:
            self.restart(name)
        self.settle()
        self.windows[name].wait_idle()
        return self.windows[name]

    def left_and_enter(self, name):
        window = self._in_a_terminal(name)
        self.send(name)
        time.sleep(self.chance.random() * 0.4)
        window.leave_and_come_back(meanwhile=lambda: self.send(name))
        self._conversations[window.id] = self.ids[name]

    def background_and_attach(self, name):
        (window := self._in_a_terminal(name)).turn(self.prompt())  # /bg needs a typed prompt
        job = window.send_to_background()
        self.send(name)
        self.windows[name] = self.claude.attach(job)
        self._conversations[self.windows[name].id] = self.ids[name]

    def clear(self, name):
        """What was for the old session reaches it when it is resumed."""
        window = self.windows[name]
        old_id = window.id
        self.send(name)
        self.send(name, wake=False)
        window.submit("/clear")
        window.follow()
        self.ids[name] = window.id
        until(lambda: window.id in self.home.run("show", f"{name}.{self._profile}").stdout)
        resumed = self.claude.resume(old_id)
        resumed.wait_idle()
        self.settle([resumed])
        resumed.kill()

    def stall_of_up_to_30_s(self, name):
        courier = self.windows[name].courier()
        client = courier.parent()
        # Its parent would continue it at once. In half of the stalls the courier runs on.
        stopped = [client.parent(), client, courier][: self.chance.choice([2, 3])]
        self.send(name)
        time.sleep(self.chance.random() * 0.1)
        for process in stopped:
            process.suspend()
        self.send(name)
        time.sleep(self.chance.uniform(4, 30))
        for process in stopped:
            process.resume()

    def killed_courier(self, name):
        self.send(name)
        time.sleep(self.chance.random() * 0.1)
        self.books.met_a_kill.update(self._unseen_ids())
        self.windows[name].courier().kill()
        for _ in range(3):
            self.send(name)
        self.settle()
        self.restart(name)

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

    def settle(self, windows=None):
        """With no keystroke if that is enough, or else with the person's next prompts."""
        for _ in range(4):
            with suppress(AssertionError):
                return until(lambda: self._sender.call("status").startswith("None"), timeout=15)
            self.books.happenings["prompts typed because mail waited"] += 1
            for window in windows or self.windows.values():
                window.wait_idle()
                window.turn(self.prompt())
        return False

    def copy_the_models_log(self):
        offset, answered = time.time() - time.monotonic(), set()
        for request in self.model.log:
            if request.answered and not request.side_call:
                reader = self._conversations.get(request.session_id, request.session_id)
                context = list(dict.fromkeys(pieces_in(request.text)))
                fresh = [piece for piece in context if (reader, piece.token) not in answered]
                answered |= {(reader, piece.token) for piece in fresh}
                self.books.given += given_names(reader, context, fresh, request.at + offset)


FAULTS = (
    Soak.kill_at_a_random_moment,
    Soak.escape_from_a_typed_prompt,
    Soak.model_error,
    Soak.compaction,
    Soak.kill_during_a_request,
    Soak.escape_from_a_turn_that_mail_began,
    Soak.compaction_of_unanswered_mail,
    Soak.kill_during_a_tool_call,
    Soak.left_and_enter,
    Soak.stall_of_up_to_30_s,
    Soak.clear,
    Soak.background_and_attach,
    Soak.killed_courier,
)


def run(home, messages, faults, chance, deadline):
    with closing(Model()) as model, closing(ClaudeCode(home, model)) as claude:
        claude.install()
        soak = Soak(home, model, claude, chance)
        for number in range(faults):
            fault, name = FAULTS[number % len(FAULTS)], chance.choice(_NAMES)
            soak.windows[name].wait_idle()
            fault(soak, name)
            soak.books.happenings[fault.__name__.replace("_", " ")] += 1
            while len(soak.books.sent) < messages * (number + 1) // faults - 1:
                soak.send(chance.choice(_NAMES))
                time.sleep(chance.random() * 0.1)
            soak.send(name)
            soak.settle()
            print(f"{len(soak.books.sent)} messages, {number + 1} faults", file=sys.stderr)
            if time.time() > deadline:
                break
        soak.copy_the_models_log()
    return soak.books
