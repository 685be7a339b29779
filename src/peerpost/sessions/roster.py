"""Sessions as callers see them: where they are, and whether they can be reached."""

import os
from contextlib import suppress
from functools import cached_property

from peerpost.clients import PACKAGES
from peerpost.clients.protocol import Depth, Pause, Sighting, StoppedSession
from peerpost.core import limits
from peerpost.core.errors import Refused
from peerpost.core.names import TERMINAL
from peerpost.core.records import MAILBOX, Reach, Roster, Session, SpaceListing, is_remote
from peerpost.core.text import count, one_line
from peerpost.host import files, git
from peerpost.runtime import link_process, listening
from peerpost.runtime.context import Runtime
from peerpost.runtime.snapshot import Snapshot
from peerpost.sessions import health, launches, presence
from peerpost.store.rows import SessionRow

ORDER = ("running", "unknown", "stopped", "archived")
_SIZED = 300  # of thousands of stopped sessions, only the latest get their `context_tokens`


class Describer:
    """Turns rows into sessions. It remembers, so make one for each answer."""

    def __init__(self, runtime: Runtime, snapshot: Snapshot, you: str | None = None) -> None:
        self._runtime, self._snapshot, self._you = runtime, snapshot, you
        self._profile = runtime.profiles()[0]
        self._checkouts: dict[str | None, git.Checkout] = {None: git.Checkout()}
        self._can_resume: dict[str, bool] = {}
        self._described: dict[str, Session] = {}

    def __call__(self, session_id: str) -> Session:
        if session_id not in self._described:
            self._described[session_id] = self.row(
                presence.row_of(self._runtime, self._snapshot, session_id)
            )
        return self._described[session_id]

    def row(self, row: SessionRow) -> Session:
        runtime, snapshot = self._runtime, self._snapshot
        if is_remote(row.id):
            return runtime.spaces.describe(row)
        state = listening.state_of(runtime, row)
        sighting = presence.sighting_of(runtime, snapshot, row.id)
        folder = row.cwd
        if folder not in self._checkouts:
            self._checkouts[folder] = git.checkout(folder or "")
        checkout = self._checkouts[folder]
        found = health.findings(runtime, snapshot, row, sighting) if sighting else []
        reach, why = self._reach(row, state, sighting, found)
        waits_for = self._waits_for(row) if state == "running" else ()
        activity = sighting.activity if sighting else self._before_sighting(row)
        processes = len({each.process for each in snapshot.live.get(row.id, [])})
        return Session(
            id=row.id,
            handle=f"{row.handle}.{self._profile}",
            nickname=row.nickname and f"{row.nickname}.{self._profile}",
            display_name=row.display_name,
            title=row.title,
            client=row.client,
            surface=row.surface,
            cwd=row.cwd,
            repo=checkout.repo,
            worktree=checkout.worktree,
            branch=checkout.branch,
            primary_checkout=checkout.primary,
            state=state,
            activity="asking" if waits_for else activity,
            reach=reach,
            why=why,
            you=row.id == self._you,
            active_at=max(row.active_at, (sighting.active_at if sighting else None) or 0),
            processes=processes,
            waits_for=waits_for,
            remarks=(*(f.text for f in found if f.text != why), *self._remarks(row, processes)),
            continued_as=row.client_id if row.client_id != row.id else None,
            started_by=row.started_by and runtime.address(row.started_by),
        )

    def _before_sighting(self, row: SessionRow) -> str | None:
        """The activity of a launched session that its client has yet to tell of."""
        is_launched = row.state == "running" and row.ending == "starting"
        launch = self._runtime.store.launches.of(row.id) if is_launched else None
        return "needs-person" if launch and launch.state == "needs-person" else None

    def with_size(self, session: Session) -> Session:
        """Add `context_tokens`, which costs a look into the transcript."""
        row = self._runtime.session(session.id)
        usage = self._runtime.client(row.client).usage if row.client in PACKAGES else None
        with suppress(OSError):
            if usage and (transcript := presence.transcript_of(self._runtime, row)):
                return session._replace(context_tokens=usage.context_tokens(transcript))
        return session

    def _reach(
        self, row: SessionRow, state: str, sighting: Sighting | None, found: list[health.Finding]
    ) -> tuple[str, str | None]:
        if row.client == MAILBOX:
            if listening.listeners(self._runtime, row.id, "reader"):
                return "wake", None
            return (
                "next-turn" if state == "running" else "on-resume",
                "a mailbox: its reader collects mail with `inbox`",
            )
        if state == "archived":
            return "none", "archived: unarchive it in its app"
        if row.client not in PACKAGES:
            return "none", "this peerpost does not know its client: upgrade peerpost"
        if state == "stopped":
            return self._reach_when_stopped(row)
        if sighting is None and self._before_sighting(row):
            return "none", f"a dialog keeps it from starting: `peerpost attach {self._name(row)}`"
        if sighting is None:
            why = (
                "peerpost cannot tell if it runs (on another system?): run peerpost where it "
                f"does, or `peerpost forget {row.handle}`"
            )
            return "none", "it is starting: mail waits" if state == "running" else why
        return health.reach(health.access_of(self._runtime, self._snapshot, row, sighting), found)

    def _reach_when_stopped(self, row: SessionRow) -> tuple[Reach, str]:
        runtime = self._runtime
        waits = launches.why_mail_waits(runtime, row) if row.started_by else None
        if row.started_by and os.path.isdir(row.cwd or ""):
            remedy = f"resume it with `peerpost resume {self._name(row)}`"
            if waits:
                return "on-resume", f"stopped: {remedy}; mail does not, since {waits}"
            if launches.is_coming(runtime, row):
                return "wake", "it is being resumed"
            return "wake", f"stopped: {remedy}, or with mail that wakes"
        if not (transcript := self._transcript(row) or row.started_by):
            return "none", "stopped, and left nothing to resume: write to another session"
        if pause := pause_of(self._runtime, row):
            return "on-resume", pause.why
        if row.cwd and not os.path.isdir(row.cwd):
            return "on-resume", f"stopped, and its folder {row.cwd} is gone: bring that back first"
        if self._is_resumable(row):
            return "on-resume", f"stopped: resume it with `peerpost resume {self._name(row)}`"
        saved = StoppedSession(row.present_id, row.root, row.cwd, transcript)
        command = self._runtime.client(row.client).discovery.resume_command(saved).line()
        return "on-resume", f"stopped: resume it with `{command}`"

    def _name(self, row: SessionRow) -> str:
        return f"{row.nickname or row.handle}.{self._profile}"

    def _is_resumable(self, row: SessionRow) -> bool:
        if row.client not in self._can_resume:
            launcher = launches.launcher_of(self._runtime, row)
            self._can_resume[row.client] = bool(
                launcher and not launcher.obstacle(for_worker=False)
            )
        return self._can_resume[row.client] and bool(row.cwd) and not launches.is_an_apps(row)

    def _transcript(self, row: SessionRow) -> str | None:
        """Looking for it is too dear to do for each of thousands of rows that were just listed."""
        is_file = self._runtime.client(row.client).traits.has_transcript_files
        is_in_doubt = row.client_id or (row.nickname and not is_file)
        if self._snapshot.depth < Depth.EVERYTHING or is_in_doubt:
            return presence.transcript_of(self._runtime, row)
        is_there = row.transcript and (not is_file or os.path.exists(row.transcript))
        return row.transcript if is_there else None

    def _waits_for(self, row: SessionRow) -> tuple[str, ...]:
        runtime = self._runtime
        questions = (each.question for each in listening.listeners(runtime, row.id, "reader"))
        asked = (runtime.store.mail.deliveries_of(q) for q in questions if q)
        owing = (mail for group in asked for mail in group if mail.task == "open")
        return tuple(dict.fromkeys(runtime.address(mail.recipient) for mail in owing))

    @cached_property
    def _stuck(self) -> dict[str, tuple[int, int]]:
        counts = self._runtime.store.mail.stuck_counts()
        return {session_id: (held, looped) for session_id, held, looped in counts}

    @cached_property
    def _unread(self) -> dict[str, int]:
        return dict(self._runtime.store.mail.open_counts())

    def _remarks(self, row: SessionRow, processes: int) -> tuple[str, ...]:
        held, looped = self._stuck.get(row.id, (0, 0))
        remarks = []
        if row.nickname == TERMINAL and (waiting := self._unread.get(row.id, 0) - held):
            remarks.append(f"{count(waiting, 'message')} for you: read with `peerpost inbox`")
        if held:
            release = f"peerpost approve --session {self._name(row)}"
            remarks.append(f"{count(held, 'message')} held: release with `{release}`")
        if looped:
            remarks.append(
                f"a loop was ended after {limits.HOPS} messages with no work between them: "
                "the last joins its next turn"
            )
        if processes > 1:
            remarks.append(f"open in {processes} processes: one of them gets the mail")
        return tuple(remarks)


def pause_of(runtime: Runtime, row: SessionRow) -> Pause | None:
    """For a stopped session that is its app's to start again."""
    if row.surface == "desktop" and (app := runtime.client(row.client).app):
        return app.pause_of(row.present_id)
    return None


def who(
    runtime: Runtime,
    snapshot: Snapshot,
    you: str | None,
    *,
    everyone: bool = False,
    repo: str | None = None,
    with_sizes: bool = True,
) -> Roster:
    snapshot = presence.deepen(runtime, snapshot, Depth.EVERYTHING if everyone else Depth.RECORDS)
    rows = runtime.store.sessions.everyone() if everyone else runtime.store.sessions.unstopped()
    # Held mail needs the person, also where its recipient has stopped.
    held_for = {session_id for session_id, held, _ in runtime.store.mail.stuck_counts() if held}
    rows += [
        row
        for row in map(runtime.session, held_for - {r.id for r in rows})
        if not is_remote(row.id)
    ]
    resting = runtime.store.launches.resting_workers(runtime.now() - limits.DAY_S)
    rows += [] if everyone else [row for row in resting if row.id not in held_for]
    describe = Describer(runtime, snapshot, you)
    sessions = [*map(describe.row, rows)]
    if not everyone:
        sessions = [
            each
            for each in sessions
            if each.state in ("running", "unknown")
            or each.processes
            or each.remarks
            or each.reach == "wake"
        ]
    if repo is not None:
        sessions = within(sessions, repo)
    sessions.sort(key=lambda each: (ORDER.index(each.state), -each.active_at))
    if with_sizes:
        sessions[:_SIZED] = map(describe.with_size, sessions[:_SIZED])
    return Roster(sessions, [*snapshot.problems, *runtime.settings_faults])


def in_home_space(runtime: Runtime) -> SpaceListing | None:
    """The sessions on other machines, from a cache. An old one is fetched again for next time."""
    if (home := runtime.store.spaces.home()) is None:
        return None
    if (listing := runtime.spaces.listing(home)).is_due:
        link_process.ring_link(runtime, to_survey=True)
    return listing


def on_other_machines(runtime: Runtime) -> list[Session]:
    return listing.sessions if (listing := in_home_space(runtime)) else []


def within(sessions: list[Session], path: str) -> list[Session]:
    """Those in any worktree of the repository at `path`; outside git, those in or below it."""
    folder = os.path.expanduser(path)
    if not os.path.exists(folder):
        raise Refused(
            "bad-path", f"{one_line(path)} does not exist. Name a folder in the repository."
        )
    if repo := git.checkout(os.path.realpath(folder)).repo:
        return [each for each in sessions if each.repo == repo]
    return [each for each in sessions if each.cwd and files.is_inside(each.cwd, folder)]
