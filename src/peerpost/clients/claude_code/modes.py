"""Claude Code's permission modes, and the flags that a resume must repeat."""

from collections.abc import Sequence

# By how much each lets a session do unasked. Hooks and transcripts call `manual` "default".
RANKS = {"manual": 2, "dontAsk": 1, "plan": 0, "acceptEdits": 3, "auto": 4, "bypassPermissions": 5}
# A resume forgets them all, and without most of them a session could do more than before.
_SWITCHES = ("--restricted", "--strict-mcp-config", "--disable-slash-commands")
_WITH_A_VALUE = ("--settings", "--setting-sources", "--agent")
_WITH_VALUES = (
    *("--disallowedTools", "--disallowed-tools", "--allowedTools", "--allowed-tools"),
    *("--tools", "--add-dir", "--mcp-config"),
)


def named(mode: str | None) -> str:
    """Spell a mode as the command line does. One that is not known counts as `manual`."""
    return mode if mode in RANKS else "manual"


def resume_flags(arguments: Sequence[str]) -> list[str]:
    kept: list[str] = []
    flag = None
    for word in arguments:
        if word == "--":
            break
        if word.startswith("-"):
            name, has_value, _ = word.partition("=")
            flag = None if has_value else name
            kept += [word] if name in _SWITCHES or (has_value and _takes_value(name)) else []
        elif flag and _takes_value(flag):
            kept.append(f"{flag}={word}")  # so that no value can be taken for a prompt
            flag = flag if flag in _WITH_VALUES else None
    return [word for word in kept if "{" not in word or "--mcp-config" not in word]  # may hold keys


def _takes_value(flag: str) -> bool:
    return flag in _WITH_A_VALUE or flag in _WITH_VALUES
