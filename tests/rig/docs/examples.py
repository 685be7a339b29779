"""The examples in the docs. A comment above each says how it is run.

<!-- run -->             in a scratch home
<!-- run: NAME... -->    with real sessions of these names beside it
<!-- run by: TEST -->    by that test, which reads it from the page
<!-- not run: WHY -->
"""

import re
from typing import NamedTuple

from tests.rig.docs import reference

ROOT = reference.PAGE.parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


class Example(NamedTuple):
    page: str
    how: str
    given: str
    language: str
    text: str


EXAMPLES = [
    Example(page.name, *found)
    for page in PAGES
    for found in re.findall(
        r"(?:<!-- (run by|not run|run):? ?([^\n]*?) -->\n)?```(sh|console|python)\n(.*?)```",
        page.read_text(),
        re.S,
    )
]


def all_run_by(request):
    return [each.text for each in EXAMPLES if each.given == request.node.originalname]


def run_by(request):
    (text,) = all_run_by(request)
    return text


def steady(text):
    """Without what differs from run to run: message ids, times and the home folder."""
    text = re.sub(r"\bm[0-9a-z]{9}\b", "ID", text)
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d|\b\d+ s\b", "TIME", text)
    return re.sub(r"/\S*/shop", "SHOP", text)


def exchanges_in(console):
    return re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", console, re.M)


def commands_in(script):
    """Each command or comment of a shell example."""
    return [line for line in script.replace("\\\n", "").splitlines() if line.strip()]
