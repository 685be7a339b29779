"""An agent's searches land in its transcript. Unchecked, every search would find itself."""

import re

from peerpost.clients.passages import Passage
from peerpost.transcript_search.finding import Match

EXCERPT_MARK = "┆"
MATCH_MARKS = "«»"
_PRINTED = rf"{EXCERPT_MARK} [^\n«]{{0,500}}«[^\n]*"
_AS_JSON = r'\{"hits": \[\{"session": \{"id": [^\n]*'
# What stands before the verb, in a tool's name and on a command line.
CALL_OF = r"""peerpost\w*(?:_|(?:\.exe)?["']?(?:\s+--\S+(?:\s+\S+)?){0,3}\s+)"""


def without_results(passage: Passage) -> str:
    """Hits only repeat other transcripts, and would keep text that was deleted from those."""
    text = passage.text
    if passage.role == "tool-result" and (EXCERPT_MARK in text or '{"hits": [' in text):
        return re.sub(f"{_PRINTED}|{_AS_JSON}", "", text)
    return text


def is_search_call(match: Match) -> bool:
    """Whether the match lies in a call of the tool, or in a command line that runs a search."""
    if match.role != "tool-call":
        return False
    tool = match.text.partition("\n")[0]
    begin, end = match.text.rfind("\n", 0, match.first) + 1, match.text.find("\n", match.first)
    line = match.text[begin : end if end >= 0 else None]
    return any(re.search(rf"{CALL_OF}search\b", each) for each in (tool, line))
