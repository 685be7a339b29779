"""The real Claude Code as the desktop app and VS Code run it: held open through the Agent SDK.

The apps themselves are not run. This host sets their entrypoint and speaks their protocol.
"""

from contextlib import ExitStack
from itertools import pairwise

import anyio
from anyio.from_thread import start_blocking_portal
from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
)

from tests.rig.clients import claude_code
from tests.rig.waiting import until

DESKTOP, VSCODE, TYPESCRIPT, PYTHON = "claude-desktop", "claude-vscode", "sdk-ts", "sdk-py"
# Without this flag a session refuses to be switched to bypassPermissions.
MAY_BYPASS = "--allow-dangerously-skip-permissions"


class Hosted(claude_code.ClaudeCode):
    """A driver whose sessions are all hosted. For a mix, give `host` any Claude Code driver."""

    def __init__(self, home, model, root=".claude", *, entrypoint=DESKTOP):
        super().__init__(home, model, root)
        self.entrypoint = entrypoint

    def start(self, *flags, entrypoint=None, **options):
        return host(self, entrypoint or self.entrypoint, *flags, **options)


def host(client, entrypoint, *flags, cwd=None, env=None, **options):
    """An idle hosted session. `flags` are the program's, and `options` are ClaudeAgentOptions."""
    defaults = {
        "cli_path": client.binary,
        "cwd": cwd or client.home.project,
        "env": client.home.env | client.env | {"CLAUDE_CODE_ENTRYPOINT": entrypoint} | (env or {}),
        "system_prompt": {"type": "preset", "preset": "claude_code"},
        "setting_sources": ["user", "project", "local"],
        "extra_args": _as_extra_args(flags),
    }
    window = Window(client, Connection(defaults | options))
    client.windows.append(window)
    window.id = until(lambda: window.record().get("sessionId"), explain=window.screen)
    return window


def _as_extra_args(flags):
    return {
        flag.removeprefix("--"): None if following.startswith("--") else following
        for flag, following in pairwise([*map(str, flags), "--"])
        if flag.startswith("--")
    }


class Dialog:
    """A permission request that stays open until the test answers it."""

    def __init__(self, portal, tool, arguments):
        self.tool, self.arguments = tool, arguments
        self._portal, self._answered = portal, anyio.Event()
        self._result = None
        self.is_open = True

    def allow(self):
        self._answer(PermissionResultAllow())

    def deny(self, message="the person said no"):
        self._answer(PermissionResultDeny(message=message))

    def _answer(self, result):
        assert self.is_open, "the client withdrew its request"
        self._result, self.is_open = result, False
        self._portal.call(self._answered.set)

    async def result(self):
        try:
            await self._answered.wait()
        finally:
            self.is_open = False
        return self._result


class Connection:
    """The SDK's client on an event loop of its own, in the place of a window's terminal."""

    def __init__(self, options):
        self.messages, self.dialogs, self._errors = [], [], []
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self.sdk = ClaudeSDKClient(
                ClaudeAgentOptions(**options, can_use_tool=self._ask, stderr=self._errors.append)
            )
            stack.enter_context(self._portal.wrap_async_context_manager(self.sdk))
            self.pid = self.sdk._transport._process.pid  # the SDK has no public way to tell
            stack.callback(self._portal.start_task_soon(self._read).cancel)
            self.close = stack.pop_all().close

    def call(self, method, *arguments):
        return self._portal.call(method, *arguments)

    def screen(self):
        return "\n".join([*(repr(message)[:400] for message in self.messages[-20:]), *self._errors])

    async def _read(self):
        try:
            async for message in self.sdk.receive_messages():
                self.messages.append(message)
        except Exception as error:  # a test may kill the client
            self._errors.append(repr(error))

    async def _ask(self, tool, arguments, _context):
        self.dialogs.append(dialog := Dialog(self._portal, tool, arguments))
        return await dialog.result()


class Window(claude_code.Window):
    def submit(self, text):
        self.terminal.call(self.terminal.sdk.query, text)

    def escape(self):
        self.terminal.call(self.terminal.sdk.interrupt)

    def set_mode(self, mode):
        assert self.terminal.call(self.terminal.sdk.set_permission_mode, mode) == {"mode": mode}

    def apply_settings(self, **settings):
        """Settings for this process alone, with nothing on disk. None takes one out."""
        # Only the TypeScript SDK has a method for this request.
        request = {"subtype": "apply_flag_settings", "settings": settings}
        self.terminal.call(self.terminal.sdk._query._send_control_request, request)

    def dialog(self):
        """Wait for a permission request, and give it unanswered."""
        return until(lambda: [d for d in self.terminal.dialogs if d.is_open], explain=self.screen)[
            0
        ]

    def results(self):
        """What a script would take as its answers: one for each turn that has ended."""
        return [each.result for each in self.terminal.messages if isinstance(each, ResultMessage)]

    def quit(self):
        """Close its input, as the desktop app does to pause a session."""
        self.terminal.close()
        self.wait_gone()
