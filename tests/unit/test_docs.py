"""The docs say what the product does."""

import re

from peerpost.core import settings
from tests.rig.docs import reference
from tests.rig.docs.examples import EXAMPLES, PAGES, ROOT


def test_the_reference_has_not_drifted():
    assert reference.PAGE.read_text() == reference.render(), "python -m tests.rig.docs.reference"


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_link_leads_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors_in(target), f"{page.name} links to #{anchor}"


def test_every_setting_is_described():
    described = re.findall(r"^\| `(\w+)` \|.*\|.*\|", (ROOT / "docs/settings.md").read_text(), re.M)
    assert described == list(settings.KEYS)


def test_each_example_says_how_it_is_run():
    assert [each for each in EXAMPLES if not each.how] == []
    tests = "".join(path.read_text() for path in ROOT.glob("tests/slow/**/test_*.py"))
    assert all(f"def {each.given}(" in tests for each in EXAMPLES if each.how == "run by")
