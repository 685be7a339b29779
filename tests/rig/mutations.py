"""Damaged versions of a sound sample."""

import json

from hypothesis import strategies as st

ODD_VALUES = (
    *(None, True, 0, -1, 2**70, 1e308, float("nan"), float("-inf")),
    *("", "\0", "\ud800", "a\nb\x1b[2J", "../..", "9" * 5000, "²", "/", "a/b/1/c", "0000-01-01"),
    *([], [None], [[]], [{}], {}, {"type": []}),
)
ANY_TEXT = st.text(st.characters(), max_size=60)
ANY_JSON = st.recursive(
    st.sampled_from(ODD_VALUES) | st.integers() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=6,
)


def one_field_wrong(value):
    """Every version in which one field, at any depth, is missing or has an odd value."""
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        without = value.copy()
        del without[key]
        yield without
        for odd in (*ODD_VALUES, *one_field_wrong(value[key])):
            changed = value.copy()
            changed[key] = odd
            yield changed


@st.composite
def spliced(draw, data):
    """The bytes, with up to three stretches cut out, repeated or overwritten."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        stop = start + draw(st.integers(0, 80))
        filling = st.binary(max_size=8) | st.sampled_from(
            [data[start:stop] * 2, b"\n", b"[" * 5000]
        )
        data = data[:start] + draw(filling) + data[stop:]
    return data


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
