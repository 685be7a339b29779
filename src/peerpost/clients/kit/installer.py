"""What the clients' installers share: edits that can be undone, and the report of a run."""

import os
import shutil
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

from peerpost.clients.kit import plugin_files
from peerpost.clients.kit.config_roots import ConfigRoots
from peerpost.clients.kit.install_record import InstallRecord
from peerpost.clients.protocol import Check, Surroundings
from peerpost.core.errors import EnvironmentFault, PeerpostError, unexpected
from peerpost.core.records import Note
from peerpost.host import files
from peerpost.host.programs import is_at_least, version_of
from peerpost.host.settings_file import Entries, Keys, SettingsFile
from peerpost.host.text_file import is_read_only

Confirm = Callable[[str], bool]
HOLD_ADVICE = (
    "By default, mail to it from a session that asks for permission is held until you approve: "
    "`peerpost approve` lists such mail, and `peerpost approve ID --always` accepts its sender."
)


class Leftover(NamedTuple):
    path: str
    why: str


class Versions(NamedTuple):
    product: str  # the client, as people write its name
    program: str
    tested: str
    oldest: str  # that is supported
    risk: str = ""  # what goes wrong with an older one

    def checks(
        self, environment: Mapping[str, str], running: Iterable[str | None] = ()
    ) -> Iterator[Check]:
        """Check the versions of the running sessions or, with none, that of the program."""
        found = {*running} - {None} or {version_of(self.program, environment)}
        risk = f": {self.risk}" if self.risk else ""
        remedy = f"Upgrade {self.product} to {self.oldest} or later{risk}."
        for version in sorted(filter(None, found)):
            message = f"{self.product} {version}; peerpost is tested with {self.tested}"
            yield Check("version", is_at_least(version, self.oldest), message, remedy)


class Installer(ABC):
    """Sets a client up, or undoes that. What is in the way joins `obstacles`, and it goes on."""

    client: ClassVar[str]

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings, state = surroundings, surroundings.state_folder
        self._record = InstallRecord(os.path.join(state, "installs", f"{self.client}.json"))
        self._copies = os.path.join(state, "plugins", f"{self.client}-to-copy")
        self._dry_run = False
        self._changes: list[str] = []
        self._advice: list[str] = []
        self.obstacles: list[Note] = []
        self.left: list[Leftover] = []

    @abstractmethod
    def is_present(self) -> bool:
        """Whether this client seems to be on the machine."""

    @abstractmethod
    def checks(self, command: list[str]) -> list[Check]:
        """What `doctor` says of this client's set-up."""

    @abstractmethod
    def _install(self, command: list[str], confirm: Confirm) -> None: ...

    @abstractmethod
    def _uninstall(self) -> None: ...

    def how_to_make_worker_ask(self, root: str | None) -> str | None:
        """The remedy, if an earlier install lets the `worker` tool pass the client's prompt."""
        return None

    def was_installed(self) -> bool:
        return os.path.exists(self._record.path)

    def install(self, command: list[str], *, dry_run: bool, confirm: Confirm) -> list[str]:
        """Register `command` (peerpost, with its state folder). Returns a line for each change."""
        self._dry_run = dry_run
        with self._attempt():
            self._install(command, confirm)
        return self._changes

    def uninstall(self, *, dry_run: bool) -> list[str]:
        self._dry_run = dry_run
        with self._attempt():
            self._uninstall()
            if not self.obstacles and not dry_run:
                shutil.rmtree(self._copies, ignore_errors=True)
                self._record.close()
        return self._changes

    def advice(self) -> list[str]:
        """What the person should know or do after installing."""
        return self._advice

    @contextmanager
    def _attempt(self, holder: str | None = None) -> Iterator[None]:
        """Note a fault and go on. `holder` is the file that then may still name peerpost."""
        try:
            yield
        except (PeerpostError, OSError) as error:
            fault = error if isinstance(error, PeerpostError) else unexpected(error)
            self.obstacles.append(Note(fault.code, fault.message))
            if holder:
                self.left.append(Leftover(holder, "could not be changed"))

    def _report_blocks(self, checks: Iterable[Check]) -> None:
        notes = (Note("blocked", f"{c.message}. {c.remedy}") for c in checks if not c.ok)
        self.obstacles += [note for note in dict.fromkeys(notes) if note not in self.obstacles]

    def _remember_roots(self, roots: list[str]) -> list[str]:
        """Record the roots, since `uninstall` may lack the variable or store that named them."""
        self._record.roots += roots
        if not self._dry_run:
            self._record.save()
        return roots

    def _with_remembered(self, roots: list[str]) -> list[str]:
        return list(dict.fromkeys([*roots, *self._record.roots]))

    def _write_files(self, what: str, place: str, wanted: Mapping[str, bytes]) -> bool:
        """Write peerpost's own files, at or below `place`. Says whether any was outdated."""
        if not (paths := plugin_files.outdated(wanted)):
            return False
        if any(map(is_read_only, paths)):
            raise self._offer_copy(place, wanted)
        if not self._dry_run:
            for path in paths:
                self._record.will_make(path)
            self._record.save()
            for path in paths:
                files.replace(path, wanted[path])
        self._changes.append(f"write {what} to {place}")
        return True

    def _write_signed(self, what: str, path: str, data: bytes) -> None:
        """Write one of peerpost's files among a person's own, but never over one of theirs."""
        if os.path.exists(path) and not plugin_files.is_signed(path):
            raise EnvironmentFault(
                "not-ours",
                f"{path} was not written by peerpost, or cannot be read, so it is left as "
                "it is. Move it away, then run `peerpost install` again.",
            )
        self._write_files(what, path, {path: data})

    def _remove_signed(self, path: str) -> None:
        with self._attempt():
            if plugin_files.is_signed(path):
                self._remove_files(path, [path])
            elif os.path.exists(path):
                self.left.append(Leftover(path, "not written by peerpost"))

    def _offer_copy(self, place: str, wanted: Mapping[str, bytes]) -> EnvironmentFault:
        copy = os.path.join(self._copies, os.path.basename(place))
        for path in [] if self._dry_run else wanted:
            files.replace(copy + path.removeprefix(place), wanted[path])
        return EnvironmentFault(
            "read-only",
            f"{place} was left untouched: it is read-only. Put a copy of {copy} there, by the "
            f"means that you manage it with, then run `peerpost install {self.client}` again.",
        )

    def _remove_files(self, what: str, paths: list[str]) -> None:
        if not (present := list(filter(os.path.lexists, paths))):
            return
        if protected := [path for path in present if is_read_only(path)]:
            self.left += [Leftover(path, "peerpost's, but read-only") for path in present]
            message = f"{protected[0]} was left untouched: it is read-only. Remove it yourself."
            raise EnvironmentFault("read-only", message)
        for path in [] if self._dry_run else present:
            os.unlink(path)
        self._changes.append(f"remove {what}")

    def _remove_plugin(self, folder: str) -> None:
        """Remove the folder, except after an obstacle: a client complains of a missing plugin."""
        if not os.path.isdir(folder):
            return
        if self.obstacles:
            self.left.append(Leftover(folder, "the plugin, which settings may still name"))
        else:
            if not self._dry_run:
                shutil.rmtree(folder)
            self._changes.append(f"remove {folder}")

    def _add_entries(self, what: str, file: SettingsFile, entries: Entries, *, again: bool) -> None:
        """Write the entries. `again`: what stands there is an earlier install's, no person's."""
        found = self._record.found.setdefault(os.path.realpath(file.path), {})
        if not again:
            found.clear()
            found |= {keys: old for keys in entries if (old := file.get(keys)) is not None}
        missing = lacking(file, entries)
        if file.is_blank():
            found[()] = file.text
        for keys, value in missing.items():
            found |= {above: None for above in _above(keys) if file.get(above) in ({}, [])}
            old = file.get(keys)
            file.put(
                keys, old | value if isinstance(old, dict) and isinstance(value, dict) else value
            )
        if not self._dry_run:
            self._record.will_make(file.path)
            self._record.save()
        self._save(file, f"To {what}, add this", missing, "install")
        self._changes.append(f"{what} in {file.path}")

    def _drop_entries(self, what: str, file: SettingsFile, ours: Iterable[Keys]) -> None:
        """Take the entries out, and put back what the person had in their place."""
        target, before = os.path.realpath(file.path), file.text
        found = self._record.found.get(target, {})
        present = {keys: value for keys in ours if (value := file.get(keys)) is not None}
        for keys in [keys for keys in present if keys in found]:
            if present.pop(keys) != found[keys]:
                file.put(keys, found[keys])
            self.left.append(Leftover(file.path, f"had {'.'.join(keys)} before the install"))
        for keys in present:
            file.drop(keys)
            for above in _above(keys):
                if file.get(above) in ({}, []) and above not in found:
                    file.drop(above)
        if file.text == before:
            return
        if file.is_blank() and () in found:
            file.text = str(found[()])
        self._save(file, "Take this out", present, "uninstall")
        if file.is_blank() and target in self._record.made and not self._dry_run:
            os.unlink(target)
        self._changes.append(f"{what} from {file.path}")

    def _save(self, file: SettingsFile, request: str, entries: Entries, command: str) -> None:
        try:
            if is_read_only(file.path):
                raise PermissionError("it is read-only")
            if not self._dry_run:
                file.save()
        except OSError as error:
            raise EnvironmentFault(
                "read-only",
                f"{file.path} was left untouched: {files.cause(error)}. {request}, by the means "
                f"that you manage it with, then run `peerpost {command} {self.client}` again:\n"
                + textwrap.indent(file.spell(entries), "  "),
            ) from None


class InEachRoot(Installer):
    """The installer of a client that must be set up in each of its config roots."""

    config_roots: ClassVar[ConfigRoots]

    @abstractmethod
    def _is_clients_own(self, root: str) -> bool:
        """Whether the folder shows the client's files. Other tools have folders of like names."""

    def is_present(self) -> bool:
        path = self._surroundings.environment.get("PATH", "")
        on_path = shutil.which(self.config_roots.program, path=path)
        return bool(on_path) or any(map(os.path.isdir, self._roots()))

    def _roots(self) -> list[str]:
        used = filter(self._is_clients_own, self.config_roots.find(self._surroundings))
        return list(dict.fromkeys([self.config_roots.default(self._surroundings), *used]))


def lacking(file: SettingsFile, entries: Entries) -> Entries:
    """The entries that the file does not have. A table may hold more than its entry does."""

    def has(old: object, value: object) -> bool:
        if isinstance(old, dict) and isinstance(value, dict):
            return old | value == old
        return old == value

    return {keys: value for keys, value in entries.items() if not has(file.get(keys), value)}


def _above(keys: Keys) -> list[Keys]:
    """The containers of a value, the nearest first."""
    return [keys[:length] for length in range(len(keys) - 1, 0, -1)]
