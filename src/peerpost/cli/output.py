"""Writing to the terminal. Other people's text is never obeyed by it."""

import json
import sys
from typing import Any

from peerpost.core.errors import PeerpostError
from peerpost.core.records import as_json
from peerpost.core.text import printable
from peerpost.office import wording


def lines(text: str) -> None:
    if text:
        print(printable(text), flush=True)


def warning(text: str) -> None:
    print(f"peerpost: {printable(text)}", file=sys.stderr)


def json_line(value: Any) -> None:
    print(json.dumps(as_json(value)), flush=True)


def error(fault: PeerpostError, *, as_json: bool) -> None:
    if as_json:
        fields = {"code": fault.code, "message": fault.message, "candidates": fault.candidates}
        json_line({"error": fields})
    else:
        warning(wording.refusal(fault))
