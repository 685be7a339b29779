"""Claude Code's hook payloads and outputs. plugin.py says which events come here."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from peerpost.clients import protocol
from peerpost.clients.claude_code import ROOTS, launch, modes, registry, routes
from peerpost.clients.claude_code.routes import SENDER_PREFIX
from peerpost.clients.kit import rows
from peerpost.clients.kit.discovery import option
from peerpost.clients.kit.hooks import is_work, json_output
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Answer, Hook, HookOutput, Route, Sighting, Surroundings
from peerpost.core import envelope
from peerpost.core.policy import TOOLS_WITHOUT_PROMPT, Mode
from peerpost.host import processes

TOOLS = "mcp__plugin_peerpost_peerpost"
_DESKTOP_TOOLS = "mcp__ccd_session_mgmt__"
ALLOWED_TOOLS = [f"{TOOLS}__{name}" for name in TOOLS_WITHOUT_PROMPT]
EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_NOT_WORK = ("ToolSearch", "SendMessage", "ListAgents", TOOLS, _DESKTOP_TOOLS)
_PARENTS_TOOLS = tuple(f"{TOOLS}__{name}" for name in ("inbox", "set_name", "watch", "worker"))
_PARENTS_COMMAND = (
    r"(?m)(^|[;&|(`]|\bthen\b|\bdo\b)\s*(\w+=\S*\s+)*(\S*/|\S*python\S* -m )?peerpost(\.exe)?\s+"
    r"((--home\s+\S+\s+)?(name|inbox|ask|watch)|(--\w+[\s=]+\S+\s+)*(start|resume|stop))\b"
)
_PEERS_PROMPTS = ("<cross-session-message", "<task-notification")

_OUR_TAG = f'<cross-session-message from="{SENDER_PREFIX}'
# Past 10,000 UTF-16 units the model gets only a preview. The rest is for the client's escapes.
CONTEXT = Route("hook", 9_500, lambda text: len(text.encode("utf-16-le", "replace")) // 2)
_ON_TYPED_PROMPT = CONTEXT._replace(fragile=True)
_REWAKE = Route("bell", 50_000)


class Hooks(protocol.Hooks):
    def read(self, payload: Row, meta: Mapping[str, Any]) -> Hook:
        hook = translate(payload, self.surroundings)
        if payload.get("permission_mode") == "plan":
            # Where bypassing is allowed, Claude Code asks for nothing in this mode either.
            terms = self._own_terms()
            hook = hook._replace(mode="asks" if terms and not terms.may_bypass else "bypasses")
        if hook.kind == "start" and payload.get("source") != "compact":
            hook = self._with_launch(hook)
        elif hook.kind == "end" and payload.get("reason") == "other":  # a signal
            hook = hook._replace(ending="cut-off" if self._has_terminal() else "unclear")
        return hook._replace(kind="other") if self._hosts_no_conversation(hook) else hook

    def sight(self, hook: Hook) -> Sighting:
        root, payload = ROOTS.default(self.surroundings), hook.payload
        process = processes.find(self._client_pid())
        sighting = Sighting(hook.session_id, "running", root, cwd=rows.text(payload, "cwd"))
        if record := self._own_record():
            # At a start or a switch, the record may still be of the session before.
            record = record._replace(session_id=hook.session_id, name=None)
            sighting = record.sighting("running", process.key if process else None)
        return sighting._replace(
            process=process.key if process else None,
            transcript=rows.text(payload, "transcript_path"),
            after_clear=payload.get("source") == "clear",
        )

    def answer(self, hook: Hook, answer: Answer) -> HookOutput:
        event, bell = hook.payload.get("hook_event_name"), None
        with suppress(OSError):
            # A `cd` ends the watch unless the path is given again.
            if event in ("SessionStart", "CwdChanged"):
                bell = routes.arm_bell(self.surroundings, self._client_pid())
            elif event == "SessionEnd" and hook.payload.get("reason") not in ("clear", "resume"):
                os.unlink(routes.bell_path(self.surroundings, self._client_pid()))
        if hook.kind == "start" and (terms := self._own_terms()) and terms.lacks_server:
            line = f"peerpost: {routes.STRICT}: {routes.strict_remedy(self.surroundings)}."
            answer = answer._replace(for_person="\n".join(filter(None, [line, answer.for_person])))
        return _output(hook, answer, bell)

    def _with_launch(self, hook: Hook) -> Hook:
        """Add what the process was started with, which no payload tells before a prompt."""
        record, terms = self._own_record(), self._own_terms()
        if record and record.job:  # its job keeps them
            return hook
        arguments = processes.arguments(self._client_pid()) or []
        is_new = hook.payload.get("source") == "startup"
        mode: str | None = (
            terms.mode if terms and is_new else option(arguments, "--permission-mode")
        ) or "manual"
        mode = "bypassPermissions" if "--dangerously-skip-permissions" in arguments else mode
        mode = None if hook.payload.get("source") == "clear" else mode  # it may have been switched
        return hook._replace(client_mode=mode, resume_flags=modes.resume_flags(arguments[1:]))

    def _has_terminal(self) -> bool:
        """Whether the client's terminal is still there. Where that cannot be told, it is not."""
        with suppress(OSError):
            return os.path.exists(os.readlink(f"/proc/{self._client_pid()}/fd/0"))
        return False

    def _own_record(self) -> registry.Record | None:
        with suppress(OSError, ValueError):
            return registry.read(ROOTS.default(self.surroundings), self._client_pid())
        return None

    def _own_terms(self) -> launch.Terms | None:
        with suppress(OSError, ValueError):
            return launch.terms(record) if (record := self._own_record()) else None
        return None

    def _hosts_no_conversation(self, hook: Hook) -> bool:
        """Whether a start or end comes from a spare process, or a window that was left behind."""
        if hook.kind in ("start", "end") and (record := self._own_record()):
            is_same = record.session_id == hook.session_id
            return is_same and (record.is_spare or record.parked_as is not None)
        return False

    def _client_pid(self) -> int:
        """Find Claude Code's process: our parent, unless a shell stands between."""
        root = ROOTS.default(self.surroundings)
        if os.path.exists(registry.path_of(root, processes.parent())):
            return processes.parent()
        given = self.surroundings.environment.get("CLAUDE_PID", "")
        near = processes.ancestors()[:2]
        known = (p for p in near if str(p) == given or os.path.exists(registry.path_of(root, p)))
        return next(known, processes.parent())


def translate(row: Row, surroundings: Surroundings) -> Hook:
    """Tell what the payload itself says has happened."""
    permission_mode = rows.text(row, "permission_mode")
    mode: Mode = "bypasses" if permission_mode == "bypassPermissions" else "asks"
    hook = Hook(
        "other",
        (rows.text(row, "session_id") or "").lower(),
        subagent=bool(row.get("agent_id")),
        mode=mode if permission_mode else None,
        client_mode=permission_mode,
        payload=row,
    )
    match row.get("hook_event_name"):
        case "SessionStart":
            return hook._replace(kind="start", is_read_at_once=row.get("source") == "compact")
        case "UserPromptSubmit":
            return _prompt(hook, str(row.get("prompt", "")))
        case "PreToolUse":
            return _before_tool(hook, row, surroundings)
        case "PostToolBatch":
            return _step(hook, rows.objects_in(_decoded(row.get("tool_calls"))))
        case "Stop":
            return hook._replace(kind="stop", route=CONTEXT)
        case "StopFailure":
            return hook._replace(kind="error")
        case "FileChanged" if str(row.get("file_path")).startswith(surroundings.state_folder):
            return hook._replace(kind="bell", route=_REWAKE, can_show=False)
        case "SessionEnd":
            return hook._replace(kind="end", ending="quit")
    return hook


def _decoded(value: Any) -> Any:
    """Parse the value if it is JSON text, which is how objects come through an mcp_tool hook."""
    return rows.parse_value(value) if isinstance(value, str) else value


def _prompt(hook: Hook, prompt: str) -> Hook:
    by_person = not prompt.lstrip().startswith((*_PEERS_PROMPTS, envelope.NOTICE))
    route = _ON_TYPED_PROMPT if by_person else CONTEXT
    is_anothers = prompt.lstrip().startswith(_PEERS_PROMPTS[0]) and _OUR_TAG not in prompt[:99]
    ours = "" if by_person or is_anothers else prompt
    if envelope.KNOCK in ours and envelope.MARK not in ours:
        return hook._replace(kind="knock")
    return hook._replace(kind="prompt", route=route, prompt=ours, by_person=by_person)


def _step(hook: Hook, calls: list[Row]) -> Hook:
    done = [call for call in calls if "<tool_use_error>" not in str(call.get("tool_response"))[:99]]
    edited = (_file_in(call.get("tool_name"), rows.part(call, "tool_input")) for call in done)
    worked = any(is_work(call.get("tool_name"), _command_in(call), _NOT_WORK) for call in calls)
    return hook._replace(kind="step", route=CONTEXT, worked=worked, edited=[*filter(None, edited)])


def _command_in(call: Row) -> str | None:
    return rows.text(rows.part(call, "tool_input"), "command")


def _file_in(tool: Any, given: Row) -> str | None:
    if tool not in EDIT_TOOLS:
        return None
    return rows.text(given, "file_path") or rows.text(given, "notebook_path")


def _before_tool(hook: Hook, row: Row, surroundings: Surroundings) -> Hook:
    tool = row.get("tool_name")
    given = rows.part({"input": _decoded(row.get("tool_input"))}, "input")
    awaits_answer = tool == f"{TOOLS}__send" and bool(given.get("ask"))
    # Nothing in its shell marks a subagent, so this is the only place to tell.
    parents_command = hook.subagent and re.search(
        _PARENTS_COMMAND, rows.text(given, "command") or ""
    )
    return hook._replace(
        kind="tool",
        is_for_parent_only=bool(tool in _PARENTS_TOOLS or awaits_answer or parents_command),
        lists_sessions=tool in ("ListAgents", f"{_DESKTOP_TOOLS}list_sessions"),
        will_edit=_file_in(tool, given),
        native_send=_native_send(tool, given, row, surroundings),
    )


def _native_send(
    tool: Any, given: Row, row: Row, surroundings: Surroundings
) -> protocol.NativeSend | None:
    to = next(filter(None, (rows.text(given, k) for k in ("to", "session_id", "sessionId"))), None)
    text = given.get("message")
    if not to or not isinstance(text, str):
        return None
    if tool not in ("SendMessage", f"{_DESKTOP_TOOLS}send_message"):
        return None
    if to.startswith(SENDER_PREFIX):
        return protocol.NativeSend(to.removeprefix(SENDER_PREFIX), text, is_ours=True)
    if tool != "SendMessage":
        is_apps_own = surroundings.memo("desktop-id", to.lower()) is not None
        return protocol.NativeSend(
            to, text, is_ours=not to.startswith("local_"), is_local=is_apps_own
        )
    from peerpost.clients.claude_code import own_agents

    is_id = re.fullmatch("(local_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", to.lower())
    is_local = to in own_agents.names(rows.text(row, "transcript_path") or "")
    return protocol.NativeSend(to, text, is_ours=bool(is_id), is_local=is_local)


def _output(hook: Hook, answer: Answer, bell: str | None) -> HookOutput:
    if hook.kind == "bell":
        return HookOutput(stderr=answer.context, status=2 if answer.context else 0)
    specific: dict[str, Any] = {}
    if answer.denial and hook.kind == "tool":
        specific = {"permissionDecision": "deny", "permissionDecisionReason": answer.denial}
    elif answer.denial:
        specific = {"suppressOriginalPrompt": True}
    elif answer.context:
        specific = {"additionalContext": answer.context}
    if bell:
        specific["watchPaths"] = [bell]
    return json_output(hook, answer, specific, block="" if hook.kind == "tool" else answer.denial)
