"""Claude Code's hook payloads and outputs. plugin/hooks.json says which events come here."""

import json
import re
from collections.abc import Mapping
from typing import Any

from peerpost.clients.claude_code import own_agents
from peerpost.clients.claude_code.carrying import SENDER_PREFIX
from peerpost.clients.kit import rows
from peerpost.clients.kit.rows import Row
from peerpost.clients.protocol import Answer, Hook, HookOutput, NativeSend, Route, Surroundings
from peerpost.core import envelope
from peerpost.core.policy import Mode

TOOLS = "mcp__plugin_peerpost_peerpost"
_DESKTOP_TOOLS = "mcp__ccd_session_mgmt__"
_EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_NOT_WORK = ("ToolSearch", "SendMessage", "ListAgents", TOOLS, _DESKTOP_TOOLS)
_PARENTS_TOOLS = tuple(f"{TOOLS}__{name}" for name in ("inbox", "set_name", "watch"))
_PARENTS_COMMAND = (
    r"(?m)(^|[;&|(`]|\bthen\b|\bdo\b)\s*(\w+=\S*\s+)*(\S*/|\S*python\S* -m )?peerpost(\.exe)?\s+"
    r"(--home\s+\S+\s+)?(name|inbox|ask|watch)\b"
)
_PEERS_PROMPTS = ("<cross-session-message", "<task-notification")

_OUR_TAG = f'<cross-session-message from="{SENDER_PREFIX}'
# Past 10,000 UTF-16 units the model gets only a preview. The rest is for the client's escapes.
CONTEXT = Route("hook", 9_500, lambda text: len(text.encode("utf-16-le", "replace")) // 2)
_ON_TYPED_PROMPT = CONTEXT._replace(fragile=True)
_REWAKE = Route("bell", 50_000)


def read(payload: Mapping[str, Any], surroundings: Surroundings) -> Hook:
    row = dict(payload)
    permission_mode = rows.text(row, "permission_mode")
    mode: Mode = "bypasses" if permission_mode == "bypassPermissions" else "asks"
    hook = Hook(
        "other",
        (rows.text(row, "session_id") or "").lower(),
        subagent=bool(row.get("agent_id")),
        mode=mode if permission_mode else None,
        payload=payload,
    )
    match row.get("hook_event_name"):
        case "SessionStart":
            return hook._replace(kind="start", is_read_at_once=row.get("source") == "compact")
        case "UserPromptSubmit":
            return _prompt(hook, str(row.get("prompt", "")))
        case "PreToolUse":
            return _before_tool(hook, row, surroundings)
        case "PostToolBatch":
            return _step(hook, rows.parts({"calls": _decoded(row.get("tool_calls"))}, "calls"))
        case "Stop":
            return hook._replace(kind="stop", route=CONTEXT)
        case "StopFailure":
            return hook._replace(kind="error")
        case "FileChanged" if str(row.get("file_path")).startswith(surroundings.state_folder):
            return hook._replace(kind="bell", route=_REWAKE, can_show=False)
        case "SessionEnd":
            return hook._replace(kind="end")
    return hook


def _decoded(value: Any) -> Any:
    """Through an mcp_tool hook, objects arrive as JSON text."""
    return rows.parse(f'{{"value":{value}}}').get("value") if isinstance(value, str) else value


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
    worked = any(map(_is_work, calls))
    return hook._replace(kind="step", route=CONTEXT, worked=worked, edited=[*filter(None, edited)])


def _is_work(call: Row) -> bool:
    command = rows.text(rows.part(call, "tool_input"), "command") or ""
    is_our_command = re.match(r"\s*peerpost\s", command)
    return not is_our_command and not str(call.get("tool_name")).startswith(_NOT_WORK)


def _file_in(tool: Any, given: Row) -> str | None:
    if tool not in _EDIT_TOOLS:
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


def _native_send(tool: Any, given: Row, row: Row, surroundings: Surroundings) -> NativeSend | None:
    to = next(filter(None, (rows.text(given, k) for k in ("to", "session_id", "sessionId"))), None)
    text = given.get("message")
    if not to or not isinstance(text, str):
        return None
    if tool not in ("SendMessage", f"{_DESKTOP_TOOLS}send_message"):
        return None
    if to.startswith(SENDER_PREFIX):
        return NativeSend(to.removeprefix(SENDER_PREFIX), text, is_ours=True)
    if tool != "SendMessage":
        is_apps_own = surroundings.memo("desktop-id", to.lower()) is not None
        return NativeSend(to, text, is_ours=not to.startswith("local_"), is_local=is_apps_own)
    is_id = re.fullmatch("(local_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", to.lower())
    is_local = to in own_agents.names(rows.text(row, "transcript_path") or "")
    return NativeSend(to, text, is_ours=bool(is_id), is_local=is_local)


def answer(hook: Hook, answer: Answer, bell: str | None) -> HookOutput:
    if hook.kind == "bell":
        return HookOutput(stderr=answer.context, status=2 if answer.context else 0)
    specific: dict[str, Any] = {}
    output: dict[str, Any] = {}
    if answer.denial and hook.kind == "tool":
        specific = {"permissionDecision": "deny", "permissionDecisionReason": answer.denial}
    elif answer.denial:
        output = {"decision": "block", "reason": answer.denial}
        specific = {"suppressOriginalPrompt": True}
    elif answer.context:
        specific = {"additionalContext": answer.context}
    if bell:
        specific["watchPaths"] = [bell]
    if specific:
        output["hookSpecificOutput"] = {
            "hookEventName": hook.payload["hook_event_name"],
            **specific,
        }
    if answer.for_person:
        output["systemMessage"] = answer.for_person
    return HookOutput(json.dumps(output))
