"""OpenCode's config folder comes back from an install as it was."""

import pytest

from tests.integration.setup.test_settings_files import tree

_COMMENTED = b'{\r\n  // mine\r\n  "theme": "nord",\r\n}'
_PLAIN = b'{"plugin":["a"],  "theme":"nord"}'
SAVED = {
    "nothing": {},
    "comments": {"tui.json": _COMMENTED, "package-lock.json": b"{}"},
    "the other name": {"tui.jsonc": _COMMENTED, ".npmrc": b"registry=mine\n"},
    "both": {"tui.jsonc": _COMMENTED, "tui.json": _PLAIN, "plugins/mine.js": b""},
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_install_then_uninstall(home, saved):
    root = home.path / ".config/opencode"
    for name, data in saved.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    before = tree(home.path)
    home.text("install", "opencode")
    assert home.json("doctor")["ok"]
    may_fetch = not {".npmrc", "package-lock.json"} & {*saved}
    assert any(b"fetch-retries=0" in (data or b"") for data in tree(root).values()) == may_fetch
    assert not home.json("install", "opencode")["clients"][0]["changes"]
    home.text("uninstall")
    assert tree(home.path) == before


def test_doctor_names_what_is_missing(home):
    home.text("install", "opencode")
    (home.path / ".config/opencode/tui.jsonc").write_text('{"plugin": []}')
    assert "nothing is woken" in home.text("doctor", status=1)
    home.text("install", "opencode")
    home.text("doctor")
