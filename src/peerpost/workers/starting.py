"""Ordering a worker. One name means one worker, however often and however many at once ask."""

import json
import os
import uuid

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth
from peerpost.core import bodies, limits, names
from peerpost.core.errors import EnvironmentFault, Refused, UsageError
from peerpost.core.text import one_line, storable
from peerpost.core.workers import Order
from peerpost.host import files
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import fences, launches, presence, resolving
from peerpost.store.rows import LaunchRow, SessionRow
from peerpost.workers import guards, resuming, worktrees
from peerpost.workers.guards import Starter


def order(
    runtime: Runtime, starter: Starter, wanted: Order, base: str, until: float
) -> LaunchRow | SessionRow:
    """Have the worker started or resumed, and give its session or, with none yet, its launch.

    A relative folder is below `base`. The caller waits for the outcome `until` then.
    """
    wanted = _checked(runtime, wanted)
    folder = _folder(os.path.join(base, os.path.expanduser(wanted.folder or "")))
    fences.check_folder(runtime, starter.caller, folder)
    worktree = worktrees.plan(folder, wanted.name) if wanted.worktree else None
    wanted = wanted._replace(folder=worktree.folder if worktree else folder)
    snapshot = presence.scan(runtime, Depth.RECORDS)
    found = _bearer(runtime, snapshot, starter, wanted)
    if not found:
        new = _new_launch(runtime, starter, wanted, folder)
        guards.check_room(runtime, 1)
        if worktree:
            worktrees.make(runtime, worktree)
    with runtime.store.transaction():
        if not (found := found or _bearer(runtime, snapshot, starter, wanted)):
            guards.check_room(runtime, 1)
            runtime.store.launches.drop_unplaced(wanted.name)
            found = new
        if isinstance(found, LaunchRow):
            return _order_launch(runtime, starter, found.key, found, wanted.task, until)
    resuming.order(runtime, starter, [found])
    return found


def _order_launch(
    runtime: Runtime, starter: Starter, key: str, launch: LaunchRow, task: str | None, until: float
) -> LaunchRow:
    launch = runtime.store.launches.get(key) or launch
    launch = launch._replace(awaited_until=max(until, launch.awaited_until))
    if launch.session:  # it has got its id this very moment
        return launch
    if launches.is_under_way(runtime, launch):
        runtime.store.launches.save(launch)
    else:
        launches.begin(runtime, launch)
    if task:
        caller = starter.caller
        runtime.store.launches.add_first_task(key, caller.id, caller.mode, caller.agent, task)
    return runtime.store.launches.get(key) or launch


def _checked(runtime: Runtime, wanted: Order) -> Order:
    short, dot, profile = wanted.name.rpartition(".")
    given = short if dot and profile in runtime.profiles() else wanted.name
    name = names.slug(given)
    if not name or len(given) > limits.NAME_CHARS or name == names.TERMINAL:
        raise Refused(
            "bad-name",
            f"'{one_line(given, 40)}' makes no name for a worker. Use up to {limits.NAME_CHARS} "
            f"Latin letters, digits and dashes, other than '{names.TERMINAL}'.",
        )
    if wanted.client not in (None, *PACKAGES):
        shown = one_line(wanted.client or "", 40)
        raise UsageError("usage", f"There is no client '{shown}'. Use {', '.join(PACKAGES)}.")
    model = wanted.model
    is_word = model and model.isprintable() and len(model) <= limits.KEY_CHARS
    if model is not None and not (is_word and model[0] not in "-@ "):
        raise UsageError("usage", f"'{one_line(model, 40)}' is no model's name.")
    if wanted.task is not None:
        bodies.check(wanted.task)
    return wanted._replace(name=name)


def _folder(path: str) -> str:
    if "\0" in path or storable(path) != path or not os.path.isdir(path):
        raise Refused("bad-path", f"{one_line(storable(path))} is no folder. Name one that exists.")
    return files.plain(os.path.realpath(path))


def _usual_client(runtime: Runtime, starter: Starter) -> str:
    """The starter's own, or else the first that is set up and can be launched."""
    if launches.launcher_of(runtime, starter.row):
        return starter.row.client
    clients = {name: runtime.client(name) for name in PACKAGES}
    set_up = [
        n for n, each in clients.items() if each.launcher and each.installer().was_installed()
    ]
    if not set_up:
        raise EnvironmentFault("cannot-launch", "No client is set up. Run `peerpost install`.")
    usable = (n for n in set_up if (it := clients[n].launcher) and not it.obstacle(for_worker=True))
    return next(usable, set_up[0])


def _new_launch(runtime: Runtime, starter: Starter, wanted: Order, folder: str) -> LaunchRow:
    client = wanted.client or _usual_client(runtime, starter)
    guards.check_depth(runtime, starter)
    guards.check_can_launch(runtime, client, for_worker=True)
    if not runtime.client(client).installer().was_installed():
        message = f"A worker needs peerpost in its client. Run `peerpost install {client}`."
        raise EnvironmentFault("cannot-launch", message)
    launcher = runtime.client(client).launcher
    assert launcher
    mode = guards.choose_mode(runtime, starter, client, launcher.modes(folder), wanted.mode)
    return LaunchRow(
        key=str(uuid.uuid4()),
        session=None,
        client=client,
        name=wanted.name,
        folder=wanted.folder,
        model=wanted.model,
        mode=mode.name,
        acts_unasked=mode.acts_unasked,
        starter=starter.row.id,
        depth=starter.depth + 1,
        account_variables=json.dumps(launches.account_variables(runtime, client)),
        is_counted=True,
        ordered_at=runtime.now(),
    )


def _bearer(
    runtime: Runtime, snapshot: Snapshot, starter: Starter, wanted: Order
) -> LaunchRow | SessionRow | None:
    """Find the worker that was meant, if it exists. Raises Refused if the name is another's."""
    launch = runtime.store.launches.unplaced(wanted.name)
    if launch and not (why := _difference(runtime, starter, wanted, launch)):
        return launch
    if launch and launches.is_under_way(runtime, launch):
        raise _held(wanted, f"a worker that is starting {why}", "")
    rows = [each.row for each in resolving.answering(runtime, snapshot, wanted.name)]
    for row in rows:
        is_empty = row.client in PACKAGES and row.state == "stopped" and not row.started_by
        if is_empty and not presence.transcript_of(runtime, row):
            continue
        why = _difference(runtime, starter, wanted, row)
        if row.nickname == wanted.name and not why:
            return row
        rename = f", or rename that one with `peerpost name {wanted.name}-old --session {row.id}`"
        fences.check(runtime, starter.caller, row)
        if row.nickname == wanted.name:
            raise _held(wanted, f"{row.handle} ({row.state}) {why}", rename)
        if row.state != "stopped" or wanted.name in (row.handle, row.id):
            raise _held(wanted, f"{runtime.address(row.id)}, as a former or generated name", "")
    return None


def _difference(
    runtime: Runtime, starter: Starter, wanted: Order, found: LaunchRow | SessionRow
) -> str | None:
    """How the bearer of the name differs from what was asked for, if it does."""
    if isinstance(found, LaunchRow):
        folder, started_by, model, modes = found.folder, found.starter, found.model, [found.mode]
    else:
        folder, started_by, model, modes = found.cwd, found.started_by, None, []
        if launcher := launches.launcher_of(runtime, found):
            session = launches.known(runtime, found)
            mode = launcher.mode_of(session)
            model, modes = session.model, [mode.name, *mode.aliases]
    is_own = started_by and (starter.is_person or started_by == starter.row.id)
    if found.client not in PACKAGES:
        return "as a mailbox"
    if found.client != (
        wanted.client or (found.client if is_own else _usual_client(runtime, starter))
    ):
        return f"in {found.client}"
    if not folder or os.path.realpath(folder) != os.path.realpath(wanted.folder or ""):
        return f"in {folder or 'another folder'}"
    if wanted.mode not in (None, *modes):
        return f"in the mode {next(iter(modes), 'that it was given')}"
    if wanted.model not in (None, model):
        return f"with {f'the model {model}' if model else 'its default model'}"
    return None


def _held(wanted: Order, bearer: str, remedy: str) -> Refused:
    return Refused(
        "name-held", f"The name {wanted.name} belongs to {bearer}. Choose another{remedy}."
    )
