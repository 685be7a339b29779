"""What the clients' hooks share."""

import json
from collections.abc import Mapping

from peerpost.clients.protocol import Answer, Hook, HookOutput


def is_work(tool: object, command: str | None, not_work: tuple[str, ...]) -> bool:
    """Whether a tool call is work: no `peerpost` command, and no tool with one of these prefixes.

    Mail that goes back and forth with no work in between is ended as a loop.
    """
    return (command or "").split(None, 1)[:1] != ["peerpost"] and not str(tool).startswith(not_work)


def json_output(
    hook: Hook, answer: Answer, specific: Mapping[str, object], block: str = ""
) -> HookOutput:
    """The JSON that several clients take from a hook. `block` is a reason to stop the event."""
    output: dict[str, object] = {"decision": "block", "reason": block} if block else {}
    if specific:
        event = hook.payload["hook_event_name"]
        output["hookSpecificOutput"] = {"hookEventName": event, **specific}
    if answer.for_person:
        output["systemMessage"] = answer.for_person
    return HookOutput(json.dumps(output))
