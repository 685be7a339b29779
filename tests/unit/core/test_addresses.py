"""The spelling of addresses."""

import pytest

from peerpost.core import addresses
from peerpost.core.errors import Refused
from peerpost.core.limits import ADDRESS_CHARS, RECIPIENTS


def many(number):
    return [f"s{each}" for each in range(number)]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("api", ["api"]),
        (" web , api\n", ["web", "api"]),
        ("api,web,api", ["api", "web"]),
        ("+crew,api.desk@platform.northwind", ["+crew", "api.desk@platform.northwind"]),
        pytest.param("x" * ADDRESS_CHARS, ["x" * ADDRESS_CHARS], id="longest"),
        pytest.param(",".join(many(RECIPIENTS) * 2), many(RECIPIENTS), id="most"),
    ],
)
def test_a_list_is_split(text, parts):
    assert addresses.split(text) == parts


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *((text, "bad-address") for text in ("", " ", "api,", "api,,web", "a\nb", "a\x1b[2J")),
        ("a\N{ZERO WIDTH SPACE}pi", "bad-address"),
        pytest.param("x" * (ADDRESS_CHARS + 1), "bad-address", id="too long"),
        pytest.param(",".join(many(RECIPIENTS + 1)), "too-many-recipients", id="too many"),
    ],
)
def test_a_bad_list_is_refused_in_one_short_line(text, code):
    with pytest.raises(Refused) as caught:
        addresses.split(text)
    assert caught.value.code == code
    assert not {"\n", "\x1b"} & set(caught.value.message)
    assert len(caught.value.message) < 200


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("api", ("api", None)),
        ("shop-4k2x9z.my-desk", ("shop-4k2x9z", "my-desk")),
        *((text, None) for text in ("API", "-api", "api.", ".desk", "a.b.c", "a b", "api\n")),
        *((text, None) for text in ("+crew", "api.desk@platform", "аpi")),
    ],
)
def test_only_an_exact_spelling_is_a_name(address, name):
    assert addresses.as_name(address) == name
