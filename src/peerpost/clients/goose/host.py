"""A small terminal program that holds one session of `goose acp`, and so can wake it.

A ring of its doorbell becomes a fixed prompt, at whose end Goose's Stop hook hands over the mail.
It shows the conversation, takes typed prompts, and leaves each request for permission to a person.

    python -m peerpost.clients.goose.host STATUS_FILE GOOSE new NAME | load ID
"""

import asyncio
import json
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any, cast

import acp
from acp.schema import (
    AllowedOutcome,
    DeniedOutcome,
    PermissionOption,
    RequestPermissionResponse,
    TextContentBlock,
)

from peerpost.clients.goose import hosts
from peerpost.core.text import one_line, printable
from peerpost.host import processes

_WELCOME = "Type a prompt and press Enter. Ctrl-C ends a turn, and `peerpost stop` the session."


class _Host(asyncio.DatagramProtocol):
    def __init__(self, path: str, process: str) -> None:
        self._path, self._status = path, hosts.Host(process)
        self._prompts: asyncio.Queue[str] = asyncio.Queue()
        self._answer: asyncio.Future[str] | None = None
        self._one_dialog = asyncio.Lock()
        self._is_in_turn = False
        self._tell()

    def _tell(self, activity: str | None = None, **facts: Any) -> None:
        self._status = self._status._replace(activity=activity, since=time.time(), **facts)
        with suppress(OSError):  # a full disk must not end the session
            hosts.write(self._path, self._status)

    def datagram_received(self, data: bytes, addr: object) -> None:
        if not self._is_in_turn and self._prompts.empty():  # a turn's end brings the mail anyway
            self._prompts.put_nowait(hosts.DOORBELL)

    def _typed(self) -> None:
        line = os.read(sys.stdin.fileno(), 65536).decode(errors="replace").strip()
        if self._answer and not self._answer.done():
            self._answer.set_result(line)
        elif line:
            self._prompts.put_nowait(line)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        text = getattr(getattr(update, "content", None), "text", "")
        if update.session_update == "agent_message_chunk":
            print(printable(text), end="", flush=True)
        elif update.session_update == "user_message_chunk":
            print(f"\n> {printable(text)}")
        elif update.session_update == "tool_call":
            print(f"\n[{one_line(update.title)}]")

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[PermissionOption], **_: Any
    ) -> RequestPermissionResponse:
        choices = {str(number): each for number, each in enumerate(options, 1)}
        async with self._one_dialog:
            given = json.dumps(tool_call.raw_input, ensure_ascii=False)
            print(printable(f"\nGoose asks for permission: {tool_call.title}\n{given}"))
            self._tell("needs-person")
            answer = ""
            while answer not in (*choices, "cancel"):
                listed = ", ".join(f"{number} {each.name}" for number, each in choices.items())
                print(f"{printable(listed)}. Type a number and press Enter: ", end="", flush=True)
                self._answer = asyncio.get_running_loop().create_future()
                answer = await self._answer
            self._tell("busy")
        if answer not in choices:
            return RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))
        chosen = AllowedOutcome(outcome="selected", option_id=choices[answer].option_id)
        return RequestPermissionResponse(outcome=chosen)

    async def serve(self, goose: asyncio.subprocess.Process, verb: str, subject: str) -> None:
        agent = acp.connect_to_agent(cast(acp.Client, self), goose.stdin, goose.stdout)
        await agent.initialize(acp.PROTOCOL_VERSION)
        if verb == "new":
            own_id = (await agent.new_session(os.getcwd())).session_id
            naming = {"sessionId": own_id, "title": subject}
            with suppress(acp.RequestError):  # its nickname does not depend on it
                await agent.ext_method("goose/unstable/session/rename", naming)
        else:
            await agent.load_session(os.getcwd(), own_id := subject)
        loop, cancelling = asyncio.get_running_loop(), set()

        def cancel() -> None:
            cancelling.add(task := loop.create_task(agent.cancel(own_id)))
            task.add_done_callback(cancelling.discard)
            if self._answer and not self._answer.done():
                self._answer.set_result("cancel")

        bell, _ = await loop.create_datagram_endpoint(lambda: self, local_addr=("127.0.0.1", 0))
        loop.add_reader(sys.stdin.fileno(), self._typed)
        loop.add_signal_handler(signal.SIGINT, cancel)
        print(f"\n{_WELCOME}")
        while True:
            self._is_in_turn = False
            self._tell("idle", own_id=own_id, port=bell.get_extra_info("sockname")[1])
            print("\n> ", end="", flush=True)
            prompt = await self._prompts.get()
            self._is_in_turn = True
            self._tell("busy")
            print("(mail)" if prompt == hosts.DOORBELL else "")
            try:
                await agent.prompt(own_id, [TextContentBlock(type="text", text=prompt)])
            except acp.RequestError as error:
                print(printable(f"\nThe turn failed: {error} {error.data or ''}"))


async def _run(path: str, program: str, verb: str, subject: str) -> str | None:
    """Host the session until Goose ends. Gives the reason if that is a fault."""
    pipe = asyncio.subprocess.PIPE
    goose = await asyncio.create_subprocess_exec(
        *(program, "acp"),
        stdin=pipe,
        stdout=pipe,
        limit=acp.core.DEFAULT_STDIO_BUFFER_LIMIT_BYTES,
        start_new_session=True,  # Ctrl-C is for the turn. It ends when its input is closed
    )
    if not (process := processes.find(goose.pid)):
        return "Goose has ended"
    serving = asyncio.create_task(_Host(path, process.key).serve(goose, verb, subject))
    ended = asyncio.create_task(goose.wait())
    await asyncio.wait([serving, ended], return_when=asyncio.FIRST_COMPLETED)
    with suppress(ProcessLookupError):
        goose.terminate()
    await ended
    with suppress(FileNotFoundError):
        os.unlink(path)
    error = serving.exception() if serving.done() else None
    return printable(f"{error} {getattr(error, 'data', None) or ''}") if error else None


if __name__ == "__main__":
    sys.exit(asyncio.run(_run(*sys.argv[1:])))
