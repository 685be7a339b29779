"""A sender that has seen everyone before reads only what has changed, and misses nothing.

Claude Code and Codex run without the plugin, so no courier records their changes for it.
"""

from contextlib import ExitStack, closing
from datetime import UTC, datetime
from unittest import mock

import pytest

from peerpost.actions import writing
from peerpost.actions.calls import HostCall, Timeout, open_runtime
from peerpost.core.errors import Refused
from peerpost.core.records import Draft
from peerpost.sessions import presence, surveying
from tests.rig.clients.codex import Codex
from tests.rig.clients.goose import Goose
from tests.rig.clients.pi import Pi
from tests.rig.scripts import query
from tests.rig.waiting import until


class Sender:
    """An MCP host, in this process."""

    def __init__(self, runtime):
        self._runtime = runtime

    def settle(self):
        """Until a send would survey no client."""

        def surveys():
            with mock.patch.object(surveying, "reconcile", wraps=surveying.reconcile) as spy:
                presence.catch_up(self._runtime, presence.look_at(self._runtime))
            return [call.args[2] for call in spy.call_args_list]

        until(lambda: not surveys(), explain=surveys)

    def send(self, to):
        call = HostCall(self._runtime, "ann")
        (delivery,) = writing.send(call, Draft(to, "hi", wake=False), Timeout(0)).deliveries
        return delivery

    def rivals_for(self, to):
        with pytest.raises(Refused, match="sessions answer to") as refusal:
            self.send(to)
        return {each.id for each in refusal.value.candidates}


@pytest.fixture
def ann():
    with closing(open_runtime()) as runtime:
        yield Sender(runtime)


def test_a_rename_in_any_client_counts_at_the_next_send(ann, bare_claude, home, model):
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(each(home, model))) for each in (Pi, Goose)]
        for client in clients:
            client.install()
        pi, goose = (client.start() for client in clients)
        first, second = bare_claude.start("--name", "api"), bare_claude.start()
        for window in (first, second, pi, goose):
            window.turn("hello")
        assert goose.address

        def rename_in_claude(name):
            second.submit(f"/rename {name}")
            until(lambda: second.record()["name"] == name)

        def rename_in_pi(name):
            pi.submit(f"/name {name}")
            until(lambda: any(f'"{name}"' in p.read_text() for p in home.state.glob("pi/*.json")))

        def rename_in_goose(name):
            rename = "UPDATE sessions SET name = ?, user_set_name = 1, updated_at = ?"
            goose.client.sql(rename, name, datetime.now(UTC).isoformat())

        holder = first
        for window, rename in (second, rename_in_claude), (pi, rename_in_pi):
            ann.settle()
            assert ann.send("api").to.id == holder.address
            rename_in_goose("api")
            assert ann.rivals_for("api") == {holder.address, goose.address}
            rename_in_goose("docs")
            assert ann.send("docs").to.id == goose.address
            ann.settle()
            holder.kill()
            rename("api")
            holder = window
            assert ann.send("api").to.id == holder.address
        ann.settle()
        pi.kill()
        assert ann.send("api").to.state == "stopped"
        rename_in_goose("api")
        assert ann.send("api").to.id == goose.address


def test_codex_threads_that_are_renamed_forked_or_resumed_after_a_crash(ann, home, model):
    with closing(Codex(home, model, daemon=False)) as codex:
        window = codex.start()
        window.turn("hello")
        home.json("--as", "api", "whoami")
        ann.settle()
        mailbox = ann.send("api").to.id
        window.submit("/rename api")
        until(lambda: '"api"' in (codex.root / "session_index.jsonl").read_text())
        assert ann.rivals_for("api") == {mailbox, window.id}

        fork = codex.fork(window.id)
        ann.settle()
        fork.turn("hello again")
        assert ann.rivals_for("api") == {mailbox, window.id, fork.id}
        fork.quit()

        # Neither of the two changes a file, and nobody looks between them.
        ann.settle()
        assert ann.send(window.id).state == "queued"
        home.json("send", "ann", "which leaves what it knows to the next command")
        window.kill()
        window = codex.resume(window.id, "--sandbox", "danger-full-access")
        command = "env -u CODEX_THREAD_ID -u CODEX_SESSION_ID peerpost send ann hello"
        model.on("run it", codex.shell(command), session=window.id)
        window.turn("run it")
        assert query(home, "SELECT sender_mode FROM messages WHERE body = 'hello'") == [("asks",)]
        assert ann.send(window.id).state == "held"
