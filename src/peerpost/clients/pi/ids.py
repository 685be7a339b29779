"""pi's session ids, and peerpost's for them."""

import os

TITLES = ("pi", "pi-rpc")  # pi writes this over its command line
_UUID_SHAPE = [8, 4, 4, 4, 12]


def ours(pi_id: str, began: str) -> str:
    """An id from `--session-id` can be any word, and is unique only in its folder: add its date."""
    if _is_uuid(pi_id):
        return pi_id.lower()
    return f"{pi_id.lower()}-{''.join(filter(str.isdigit, began))}"


def theirs(session_id: str) -> str:
    return session_id if _is_uuid(session_id) else session_id.rpartition("-")[0]


def of_file(path: str) -> str | None:
    """A transcript is named <date>_<id>.jsonl."""
    stem, extension = os.path.splitext(os.path.basename(path))
    began, _, pi_id = stem.partition("_")
    is_dated = began[:4].isdigit() and began.endswith("Z")
    return ours(pi_id, began) if extension == ".jsonl" and is_dated and pi_id else None


def _is_uuid(text: str) -> bool:
    return [len(part) for part in text.split("-")] == _UUID_SHAPE
