"""Groups and watches."""

from peerpost.actions.calls import Call, Timeout
from peerpost.core.errors import Refused
from peerpost.core.records import Group, Session
from peerpost.sessions import groups, presence, watching


def list_groups(call: Call, name: str | None = None) -> list[Group]:
    return groups.listed(call.runtime, call.snapshot, call.you, name)


def add_to_group(call: Call, name: str, members: str) -> list[Group]:
    groups.add(call.runtime, call.snapshot, name, members)
    return list_groups(call, name)


def remove_from_group(call: Call, name: str, members: str | None) -> list[Group]:
    groups.remove(call.runtime, call.snapshot, name, members)
    return list_groups(call)


def watch(call: Call, address: str, event: str, *, needs_courier: bool) -> list[Session]:
    """Have a notice wake the caller. A tool call shows that there is a courier to do so."""
    runtime = call.runtime
    wanted = watching.prepare(runtime, call.look, call.caller, address, event)
    if needs_courier and not presence.courier_of(runtime, call.look, call.caller.id):
        raise Refused(
            "not-allowed",
            "This session runs without peerpost's courier, so no notice could wake it. Add "
            "--wait SECONDS, or run `peerpost install` and restart the session.",
        )
    watching.start(runtime, wanted)
    return [*map(call.describer(), (each.session for each in wanted))]


def unwatch(call: Call, address: str) -> list[Session]:
    wanted = watching.prepare(call.runtime, call.look, call.caller, address, "any")
    watching.stop(call.runtime, wanted)
    return [*map(call.describer(), (each.session for each in wanted))]


def wait_for(call: Call, address: str, event: str, timeout: Timeout) -> tuple[Session, str | None]:
    """The first session to have the event, and the event if it came in time."""
    wanted = watching.prepare(call.runtime, call.look, call.caller, address, event)
    happened, first = watching.wait(call.runtime, wanted, timeout)
    call.look = presence.look_at(call.runtime)
    return call.describer()(first.session), happened
