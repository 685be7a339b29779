"""The docs say what the product does."""

import re
import subprocess

import pytest

from peerpost.core import settings
from tests.docs import reference
from tests.rig import fixtures

ROOT = reference.PAGE.parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# An example is marked <!-- run -->, or <!-- run: NAME... --> to have real sessions beside it.
EXAMPLES = [
    pytest.param(names.split(), example, id=page.name)
    for page in PAGES
    for names, example in re.findall(
        r"<!-- run:?(.*?) -->\n```console\n(.*?)```", page.read_text(), re.S
    )
]


def steady(text):
    """Without what differs from run to run: message ids, dates and the home folder."""
    text = re.sub(r"\bm[0-9a-z]{9}\b", "ID", text)
    return re.sub(r"/\S*/shop", "SHOP", re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE", text))


@pytest.mark.parametrize(("names", "example"), EXAMPLES)
def test_an_example_prints_what_it_shows(home, request, names, example):
    folder = fixtures.repository(home, home.folder("home/shop"))
    if names:
        claude = request.getfixturevalue("claude")
        claude.trust(folder)
        for name in names:
            claude.start("--name", name, cwd=folder)
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", example, re.M):
        done = home.spawn("bash", "-c", command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert steady(done.communicate()[0].decode()) == steady(shown), command


def test_the_reference_has_not_drifted():
    assert reference.PAGE.read_text() == reference.render(), "run python -m tests.docs.reference"


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_setting_is_described():
    described = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.M)
    assert described == list(settings.KEYS)
