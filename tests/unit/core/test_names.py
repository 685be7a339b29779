"""How names are spelled, and who gets one."""

import pytest

from peerpost.core import names
from peerpost.core.limits import NAME_CHARS
from peerpost.core.names import Claim, GivenName, Holder


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("api", "api"),
        ("  Billing API (v2)! ", "billing-api-v2"),
        ("a.b@c,d+e_f", "a-b-c-d-e-f"),
        ("Café", "cafe"),
        ("Cafe\N{COMBINING ACUTE ACCENT}", "cafe"),
        ("Straße", "strasse"),
        ("Łódź Ærø", "lodz-aero"),
        ("İstanbul ılık", "istanbul-ilik"),
        ("ＡＰＩ", "api"),
        ("日本語 api", "api"),
        ("日本語", ""),
        ("---", ""),
        ("x" * (NAME_CHARS + 1), "x" * NAME_CHARS),
        ("x" * (NAME_CHARS - 1) + " y", "x" * (NAME_CHARS - 1)),
    ],
)
def test_spelling(text, slug):
    assert names.slug(text) == names.slug(slug) == slug


@pytest.mark.parametrize(
    ("folder", "start"),
    [("My Shop", "my-shop"), ("日本語", "session"), ("x" * 23 + " y", "x" * 23)],
)
def test_a_handle_is_the_folder_and_six_characters_of_the_id(folder, start):
    # People keep handles, so these come from version 0.1.0.
    assert names.handle(folder, "s1") == f"{start}-mfvynp"
    assert names.handle(folder, "s1", attempt=1) == f"{start}-hm26ya"
    assert names.handle(folder, "s2") == f"{start}-e2fc5t"


API = Claim("api", 100, "client", "granted")
WEB = Claim("web", 200, "client", "granted")


@pytest.mark.parametrize(
    ("given", "claims", "is_new"),
    [
        (GivenName("api", 100), [], True),
        (GivenName("API", 100), [API, WEB], False),
        (GivenName("api", 100.2), [API], False),  # another record of the same rename
        (GivenName("api", 101), [API], True),
        (GivenName("api", 100, source="command"), [API], True),
        (GivenName("api", 100), [API._replace(outcome="held")], False),
        (GivenName("api", 100), [API._replace(outcome="ignored")], True),
        (GivenName("api", 300, "standing"), [], True),
        (GivenName("api", 300, "standing"), [API], False),
        (GivenName("api", 300, "standing"), [API, WEB], True),
        (GivenName("api", 300, "standing"), [API, WEB._replace(source="command")], False),
        (GivenName("api", 300, "found"), [], True),
        (GivenName("api", 300, "found"), [WEB], False),
        (GivenName("api", 300, "inherited"), [], True),
        (GivenName("api", 300, "inherited"), [WEB], False),
    ],
)
def test_a_name_is_decided_once(given, claims, is_new):
    assert names.is_new(given, claims) == is_new


@pytest.mark.parametrize(
    ("given", "facts", "outcome"),
    [
        (GivenName("api", 150), {}, "granted"),
        (GivenName("api", 150), {"ever_granted": True}, "granted"),
        (GivenName("!", 150), {}, "unusable"),
        (GivenName("api", 150), {"holder": Holder(100, may_be_running=True)}, "held"),
        (GivenName("api", 150), {"holder": Holder(200, may_be_running=True)}, "held"),
        (GivenName("api", 150), {"holder": Holder(100, may_be_running=False)}, "granted"),
        (GivenName("api", 150), {"holder": Holder(200, may_be_running=False)}, "outdated"),
        (GivenName("api", 150), {"claims": [WEB]}, "outdated"),
        (GivenName("api", 150), {"claims": [WEB._replace(outcome="held")]}, "granted"),
        (GivenName("api", 250), {"claims": [WEB]}, "granted"),
        (GivenName("api", 150), {"copied": True}, "ignored"),
        (GivenName("api", 150, "inherited"), {}, "ignored"),
        (GivenName("api", 150, "found"), {}, "granted"),
        (GivenName("api", 150, "found"), {"ever_granted": True}, "ignored"),
        (GivenName("api", 150, "standing"), {"ever_granted": True}, "granted"),
    ],
)
def test_who_gets_a_name(given, facts, outcome):
    plain = {"claims": [], "holder": None, "ever_granted": False, "copied": False}
    assert names.decide(given, **plain | facts) == outcome
