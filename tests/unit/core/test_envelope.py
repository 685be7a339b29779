"""The text that a model is given, and how it is recognized again."""

import itertools
import unicodedata

import pytest

from peerpost.core import envelope
from peerpost.core.envelope import Letter

A, B = "a" * 16, "b" * 16
LETTER = Letter("m1", "ann.desk", "s1", 5, "Is the café open? See a_b <now>.")
FRAME = envelope.frame(LETTER, A).text
OTHER = envelope.frame(LETTER._replace(id="m2"), B).text
QUOTING = envelope.frame(LETTER._replace(body=f"It said:\n{OTHER}\nthen"), A).text


def pack(letters, room, size=len):
    numbers = itertools.count()
    return envelope.pack(letters, room, size, lambda: f"{next(numbers):016x}")


def test_a_frame_holds_the_body_as_it_is():
    heading, body, end = FRAME.split("\n")
    assert heading.startswith(f"[peerpost:{A} begin] message m1 from ann.desk (session s1), ")
    assert (body, end) == (LETTER.body, f"[peerpost:{A} end]")


@pytest.mark.parametrize(
    ("facts", "stop", "added"),
    [
        ({"reply_to": "m0"}, None, "in answer to m0"),
        ({"asks": True}, None, "its sender waits for your answer"),
        ({"repeat": True}, None, "a repeat of an offer that was lost"),
        ({"preceded": ("m7",)}, None, "it was written before m7"),
        ({"start": 10}, None, "characters 11 to 32 of 32"),
        ({}, 9, "characters 1 to 9 of 32; the rest follows, or call peerpost's inbox tool for it"),
    ],
)
def test_the_heading_says_what_is_special(facts, stop, added):
    heading = envelope.frame(LETTER._replace(**facts), A, stop).text.split("\n")[0]
    assert heading == f"{FRAME.splitlines()[0]}, {added}"


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        pytest.param(f"before {FRAME} after", [A], id="as it was"),
        pytest.param(FRAME.replace("<", "\\<"), [A], id="punctuation escaped"),
        pytest.param(FRAME.replace("\n", "\r\n  "), [A], id="indented"),
        pytest.param(unicodedata.normalize("NFD", FRAME), [A], id="accents decomposed"),
        pytest.param(FRAME[:60] + FRAME, [A], id="cut, then whole"),
        pytest.param(OTHER, [], id="another's"),
        pytest.param(FRAME[:-1], [], id="no end"),
        pytest.param(FRAME[1:], [], id="no beginning"),
        pytest.param(FRAME.replace("open", ""), [], id="a word missing"),
        pytest.param(FRAME.replace("open", "shut"), [], id="a word changed"),
        pytest.param(FRAME.replace("?", ""), [], id="punctuation missing"),
    ],
)
def test_only_an_uncut_frame_is_whole(text, whole):
    assert envelope.whole_frames(text, {A: envelope.digest(FRAME)}) == whole


@pytest.mark.parametrize(
    ("text", "tokens", "outer", "outside"),
    [
        pytest.param("plain", [], {}, "plain", id="none"),
        pytest.param(f"1{FRAME}2{OTHER}3", [A, B], {A: "m1", B: "m2"}, "123", id="two"),
        pytest.param(f"1{QUOTING}2", [A, B], {A: "m1"}, "12", id="one quotes another"),
        pytest.param(f"1{FRAME[:-5]}2", [A], {A: "m1"}, "1", id="never closed"),
        pytest.param(f"1{envelope.notice_frame('hi', B)}2", [B], {B: None}, "12", id="a notice"),
    ],
)
def test_frames_are_told_from_what_is_around_them(text, tokens, outer, outside):
    assert envelope.tokens_in(text) == tokens
    assert envelope.outer_frames(text) == outer
    assert envelope.without_frames(text) == outside


@pytest.mark.parametrize(
    ("sizes", "room", "packed"),
    [
        ([], 2000, []),
        ([10, 10, 10], 2000, ["whole"] * 3),
        ([10, 5000, 10], 2000, ["whole"]),  # nothing overtakes
        ([5000, 10], 2000, ["page"]),
        ([5000], 700, []),  # too little room for a page worth reading
    ],
)
def test_what_fits_is_packed_in_order(sizes, room, packed):
    letters = [LETTER._replace(id=f"m{n}", body="x" * size) for n, size in enumerate(sizes)]
    frames = pack(letters, room)
    assert ["whole" if f.stop == len(f.letter.body) else "page" for f in frames] == packed
    assert [each.letter for each in frames] == letters[: len(packed)]
    assert len({each.token for each in frames}) == len(frames)
    assert len(envelope.compose(frames)) <= (room if frames else 0)


@pytest.mark.parametrize("size", [len, envelope.utf8_size])
def test_pages_fit_and_add_up_to_the_body(size):
    letter, pages = LETTER._replace(body=" ".join(f"é{n}🙂" for n in range(1000))), []
    while letter.start < len(letter.body):
        (page,) = pack([letter], 2000, size)
        assert size(envelope.compose([page])) <= 2000
        pages.append(page.text.split("\n")[1])
        letter = letter._replace(start=page.stop)
    assert len(pages) > 2
    assert "".join(pages) == letter.body
