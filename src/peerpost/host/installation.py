"""How this copy of peerpost was installed, for remedies that must change that very copy."""

import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from peerpost.host import shell


def command_to_add(extra: str) -> str:
    """The command that installs an extra. It never asks an index for peerpost itself."""
    from importlib import metadata  # these two are slow to load, and --help loads this module
    from urllib.request import url2pathname

    ours, prefix = metadata.distribution("peerpost"), Path(sys.prefix)
    origin = json.loads(ours.read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    source = url2pathname(url.path) if url.scheme == "file" else ""
    is_there = os.path.exists(source)
    editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
    # The clone may be gone, and then the extra's packages are named one by one.
    wanted = [
        requirement
        for requirement, _, marker in (each.partition("; ") for each in ours.requires or ())
        if marker.replace('"', "'") == f"extra == '{extra}'"
    ]
    whole = [*editable, f"{source}[{extra}]"]
    script = Path(source, "scripts", "install")
    if (prefix / "pipx_metadata.json").exists():
        words = ["pipx", "inject", prefix.name, *wanted]
        words = ["pipx", "install", "--force", *whole] if is_there else words
    elif (prefix / "uv-receipt.toml").exists() and is_there:
        words = ["uv", "tool", "install", *whole]
    elif (ours.read_text("INSTALLER") or "").strip() == "uv":
        words = ["uv", "pip", "install", "--python", sys.executable, *wanted]
    elif prefix.parts[-2:] == ("peerpost", "venv") and is_there and script.exists():
        words = [*(["py"] if sys.platform == "win32" else []), str(script), f"--{extra}"]
    else:
        words = [sys.executable, "-m", "pip", "install", *(whole if is_there else wanted)]
    return shell.line(words, None, {})
