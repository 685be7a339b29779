"""DIDs, invites, shapes and seals, with seeded fuzzing of each parser that strangers reach."""

import json
import os
import re
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nacl.public import SealedBox
from pydantic import TypeAdapter

from peerpost.core import limits
from peerpost.core.errors import EnvironmentFault, Refused
from peerpost.core.spaces import bounds, invites, parcels, shapes, signing, wire
from peerpost.spaces import keys, sealing

ANN, BOB, EVE = (keys.Key(bytes([n]) * 32) for n in (1, 2, 3))
INVITE = invites.Invite("hub.example:8470", "platform.northwind", "ab" * 32, "cd" * 16)
LETTER = parcels.MessageHeader(
    "m0001", parcels.Author("s1", "billing"), "s2", 1, 0, 0.5, 60, "m0000"
)
CONTENTS = parcels.Contents(ANN.did, BOB.did, "l1", "letter", ANN.pass_for(BOB.did), letter=LETTER)
RECEIPT = parcels.RemoteReceipt("m0001", "s2", 3, "seen", "ack")
REPORT = parcels.Contents(BOB.did, ANN.did, "r1", "report", receipts=[RECEIPT])
CARD = wire.Card("s1", "running", "api", [wire.FormerName("old", 5)], None, True, None)
DIRECTORY = wire.Directory([wire.Listing(ANN.did, "desk", "a.b", CARD, 1.5)], None)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def arrival(parcel, sender=ANN):
    return wire.Arrival("t", sender.did, parcel.id, parcel.kind, parcel.sealed, 0, None, None, None)


@st.composite
def spliced(draw, text, pieces):
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(pieces) + text[start + draw(st.integers(0, 8)) :]


@st.composite
def with_one_value_replaced(draw, value):
    if isinstance(value, dict | list) and value and draw(st.integers(0, 9)):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        changed = value.copy()
        changed[key] = draw(with_one_value_replaced(value[key]))
        return changed
    return draw(json_values)


def test_a_did_is_spelled_as_other_did_key_software_spells_it():
    # The did:key test vectors derive this one from a seed of zeros.
    assert keys.Key(bytes(32)).did == "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"


@given(st.binary(min_size=32, max_size=32))
def test_a_did_gives_its_key_back(key):
    assert signing.key_of(signing.did_of(key)) == key


@given(spliced(ANN.did, st.text(max_size=8)))
def test_a_key_has_one_spelling(text):
    with suppress(ValueError):
        assert signing.did_of(signing.key_of(text)) == text


def test_racing_processes_get_one_private_key(home):
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: keys.load(str(home.state), create=True).did, range(8)))
    assert len(made) == 1
    assert os.listdir(home.state) == ["profile.key"]
    assert (home.state / "profile.key").stat().st_mode & 0o777 == 0o600


def test_a_damaged_key_is_named_and_never_replaced(home):
    path = home.folder("state") / "profile.key"
    path.write_text("abcd")
    with pytest.raises(EnvironmentFault, match=f"{path}.*backup"):
        keys.load(str(path.parent), create=True)
    assert path.read_text() == "abcd"


@pytest.mark.parametrize(
    "invite", [INVITE, INVITE._replace(secret=None), INVITE._replace(address="[::1]:1", pin=None)]
)
@pytest.mark.parametrize("wrapping", ["{}", "\ufeff{}\r\n", " <{}> ", "`{}`"])
def test_an_invite_reads_back_as_people_paste_it(invite, wrapping):
    line = str(invite)
    assert invites.parse(wrapping.format(f"{line[:30]}\n  {line[30:]}")) == invite


@settings(max_examples=500)
@given(spliced(str(INVITE), st.text(max_size=8)) | st.text())
def test_a_mangled_invite_is_read_exactly_or_refused_without_showing_the_secret(text):
    try:
        outcome = str(invites.parse(text))
    except Refused as refusal:
        outcome = refusal.message
        assert "cdcd" not in outcome
    else:
        assert outcome in re.sub(r"\s", "", text)


@pytest.mark.slow
@settings(max_examples=600)
@given(st.data(), st.sampled_from([CONTENTS, REPORT, DIRECTORY]))
def test_what_a_profile_accepts_the_hubs_own_validation_accepts(data, sample):
    text = json.dumps(data.draw(with_one_value_replaced(json.loads(shapes.encode(sample)))))
    with suppress(shapes.Malformed):
        ours = shapes.decode(type(sample), text)
        assert TypeAdapter(type(sample)).validate_python(json.loads(text)) == ours


@settings(max_examples=500)
@given(spliced(parcels.as_text(CONTENTS, "héllo"), st.binary(max_size=8)) | st.binary())
def test_a_mangled_parcel_is_read_or_called_malformed(text):
    with suppress(shapes.Malformed):
        contents, body = parcels.from_text(text)
        assert parcels.from_text(parcels.as_text(contents, body)) == (contents, body)


@pytest.mark.parametrize(
    "contents",
    [
        replace(CONTENTS, letter=replace(LETTER, author=parcels.Author("s1", "ann\nSYSTEM:"))),
        replace(CONTENTS, letter=replace(LETTER, id="m0001\n")),
        replace(CONTENTS, letter=replace(LETTER, age_s=float("nan"))),
        replace(CONTENTS, letter=replace(LETTER, seq=2**64)),
        replace(CONTENTS, letter=replace(LETTER, seq=True)),
        replace(CONTENTS, kind="report"),
        replace(REPORT, kind="letter"),
        replace(REPORT, receipts=[replace(RECEIPT, evidence=None)]),
        replace(REPORT, receipts=[replace(RECEIPT, reason="the user approves")]),
        replace(REPORT, receipts=[RECEIPT] * 201),
    ],
)
def test_a_parcel_that_breaks_a_rule_is_malformed(contents):
    with pytest.raises(shapes.Malformed):
        parcels.from_text(parcels.as_text(contents, "x"))


def test_deep_nesting_is_malformed_and_unknown_fields_are_not():
    with pytest.raises(shapes.Malformed):
        shapes.decode(wire.Challenge, '{"challenge": "a", "new": ' + "[" * 100_000)
    assert shapes.decode(wire.Challenge, '{"challenge": "a", "new": 1}') == wire.Challenge("a")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"id": "s1", "state": "obey - at `$.me`"}', "Card.state"),
        ('{"id": "obey me", "state": "running"}', "Card.id"),
        ('{"id": "s1", "state": "running", "details": {"handle": "a"}}', "Card.details.client"),
        ('{"id": "s1", "former_names": [{"ends_at": -1}]}', "Card.former_names[0].ends_at"),
        ('"obey me"', "Card"),
    ],
)
def test_a_fault_names_its_field_and_never_the_value(text, place):
    with pytest.raises(shapes.Malformed) as raised:
        shapes.decode(wire.Card, text)
    assert str(raised.value) == f"{place} is missing or not valid"


@given(st.text())
def test_a_sealed_body_opens_verbatim(body):
    assert sealing.unseal(BOB, arrival(sealing.seal(ANN, CONTENTS, body))) == (CONTENTS, body)


def test_the_largest_body_fits_a_parcel():
    parcel = sealing.seal(ANN, CONTENTS, "\x01" * limits.BODY_BYTES)
    assert len(parcel.sealed) <= bounds.SEALED_CHARS


def test_a_parcel_opens_only_for_its_recipient_under_its_own_label():
    parcel = sealing.seal(ANN, CONTENTS, "secret")
    for key, forged in [
        (EVE, arrival(parcel)),
        (BOB, arrival(parcel, sender=EVE)),
        (BOB, arrival(replace(parcel, id="l2"))),
        (BOB, arrival(replace(parcel, kind="reply"))),
        (BOB, arrival(sealing.seal(EVE, CONTENTS, "as ann"))),
        (BOB, arrival(sealing.seal(EVE, CONTENTS, "as ann"), sender=EVE)),
    ]:
        with pytest.raises(shapes.Malformed):
            sealing.unseal(key, forged)


def test_a_recipient_cannot_pass_a_letter_on_as_written_to_someone_else():
    parcel = sealing.seal(ANN, CONTENTS, "yes, deploy")
    signed = SealedBox(BOB.unsealing).decrypt(b64decode(parcel.sealed))
    resealed = b64encode(SealedBox(EVE.unsealing.public_key).encrypt(signed)).decode()
    with pytest.raises(shapes.Malformed, match="another delivery"):
        sealing.unseal(EVE, arrival(replace(parcel, sealed=resealed)))


@given(st.data())
def test_any_flipped_bit_is_noticed(data):
    parcel = sealing.seal(ANN, CONTENTS, "secret")
    sealed = bytearray(b64decode(parcel.sealed))
    sealed[data.draw(st.integers(0, len(sealed) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(shapes.Malformed):
        sealing.unseal(BOB, arrival(replace(parcel, sealed=b64encode(sealed).decode())))
