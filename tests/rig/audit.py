"""The check that ends every test with a model: no `seen` without an answered request behind it."""

import re
import unicodedata

import apsw

_SEEN = """
    SELECT messages.id, body, recipient,
        (SELECT group_concat(id) FROM sessions WHERE conversation = recipient)
    FROM deliveries JOIN messages ON messages.seq = message
    WHERE state = 'seen' AND evidence != 'ack'
        AND (SELECT root FROM sessions WHERE id = recipient) IS NOT NULL
"""


def assert_receipts_are_true(home, model):
    if not (home.state / "store.db").exists():
        return
    store = apsw.Connection(str(home.state / "store.db"))
    store.set_busy_timeout(10_000)
    seen = store.execute(_SEEN).fetchall()
    store.close()
    for message_id, body, recipient, later_ids in seen:
        given = text_given(model, ",".join(filter(None, [recipient, later_ids])), message_id)
        assert _words(given) == _words(body), f"{message_id} is seen, but no model got all of it"


def text_given(model, session_ids, message_id):
    """The body as the session's answered requests held it, with its pages joined."""
    frame = re.compile(
        rf"\[peerpost:(\w+) begin\] message {message_id} ([^\n]*)\n(.*?)\n\[peerpost:\1 end\]",
        re.DOTALL,
    )
    pages = {}
    for request in model.log:
        # Where a client reuses ids, peerpost's id is the client's plus a suffix.
        is_theirs = request.session_id and f",{request.session_id.lower()}" in f",{session_ids}"
        if is_theirs and request.answered and not (request.subagent or request.side_call):
            for _, facts, text in frame.findall(request.text):
                page = re.search(r"characters (\d+) to (\d+) of", facts)
                if not page:
                    return text
                pages[int(page[1]) - 1] = text[: int(page[2]) - int(page[1]) + 1], int(page[2])
    joined, position = "", 0
    while position in pages:
        text, position = pages[position]
        joined += text
    return joined


def _words(text):
    """Clients escape some punctuation, and compose accents."""
    return re.sub(r"\W+", "", unicodedata.normalize("NFC", text))
