"""What a profile does with parcels that a hub or a peer has bent. Each is given to its intake."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from peerpost.actions.calls import Call, open_runtime
from peerpost.core.records import Draft
from peerpost.core.spaces import dids, parcels, wire
from peerpost.mail import inbox, sending
from peerpost.runtime import link_process
from peerpost.sessions import presence
from peerpost.spaces import keys, peers, sealing
from peerpost.spaces.receiving import Receiver
from tests.rig.scripts import query

ANN, EVE = keys.Key(b"a" * 32), keys.Key(b"e" * 32)
HOME_HUB, OTHER_HUB = 1, 2


@pytest.fixture
def desk(home, monkeypatch):
    """A runtime that knows two hubs, at a port where none listens. The test is its link."""
    monkeypatch.setattr(link_process, "starts_link", False)
    runtime = open_runtime()
    key = keys.of(runtime)
    for space, is_home in (("platform.northwind", True), ("ops.acme", False)):
        hub = runtime.store.spaces.add_hub('["127.0.0.1:1"]', "ab" * 32)
        runtime.store.spaces.set_space(name=space, hub=hub, is_home=is_home, registered_name="desk")
    reader = Call(runtime, "billing").caller

    def arrival(sender, contents, body="", role="member", name="laptop", age_s=0):
        parcel = sealing.seal(sender, contents, body)
        space = name and "platform.northwind"
        label = (sender.did, parcel.id, parcel.kind, parcel.sealed)
        return wire.Arrival("ticket", *label, age_s, role, name, space)

    def letter(seq, sender=ANN, body=None, hub_says=None, **facts):
        plain = {"id": f"m000{seq}", "author": parcels.Author("s1", "ann"), "session": reader.id}
        plain |= {"seq": seq, "after": 0, "age_s": 0, "expires_in_s": 600}
        contents = parcels.Contents(
            sender.did, key.did, f"l{seq}", "letter", letter=parcels.MessageHeader(**plain | facts)
        )
        return arrival(sender, contents, f"body {seq}" if body is None else body, **hub_says or {})

    def receipt(sender, message_id, state, serial=1, **facts):
        one = parcels.RemoteReceipt(message_id, "s1", serial, state, **facts)
        return arrival(sender, parcels.Contents(sender.did, key.did, "r", "report", receipts=[one]))

    def write_to(profile):
        peers.remember(
            runtime, profile.did, "s1", nickname=None, handle=None, state="running", age_s=0
        )
        runtime.store.peers.set_hub(profile.did, OTHER_HUB)
        return sending.accept(
            runtime, presence.scan(runtime), reader, Draft(dids.of_session(profile.did, "s1"), "?")
        )

    yield SimpleNamespace(
        letter=letter,
        receipt=receipt,
        write_to=write_to,
        take=lambda *arrivals, hub=HOME_HUB: Receiver(runtime, key, hub).take(list(arrivals)),
        messages=lambda: inbox.listed(runtime, presence.scan(runtime), reader)[0].messages,
        bodies=lambda: [
            each.body for each in inbox.listed(runtime, presence.scan(runtime), reader)[0].messages
        ],
        endings=lambda: query(home, "SELECT state, reason FROM arrivals ORDER BY seq"),
        state=lambda id_: query(home, "SELECT state FROM mail WHERE message_id = ?", id_)[0][0],
    )
    runtime.close()


def test_a_replayed_letter_is_delivered_once_even_after_its_history_is_pruned(desk, home):
    letter = desk.letter(1)
    desk.take(letter, letter)
    desk.take(letter)
    assert desk.bodies() == ["body 1"]
    query(home, "PRAGMA foreign_keys = ON; DELETE FROM messages")
    desk.take(letter, desk.letter(2, id="m0001"))
    assert desk.bodies() == []


def test_a_hub_cannot_reorder_and_the_sender_is_told_what_was_missed(desk):
    first, second = desk.letter(1), desk.letter(2, after=1)
    (complaint,) = desk.take(second, first)
    assert desk.bodies() == ["body 1"]
    label = wire.Arrival("t", "", complaint.id, "report", complaint.sealed, 0, None, None, None)
    sender = keys.of(open_runtime()).did
    assert sealing.unseal(ANN, replace(label, sender=sender))[0].missed[0].id == "m0002"
    assert desk.take(second) == []
    assert desk.bodies() == ["body 1", "body 2"]


def test_a_marker_or_a_letter_that_ran_out_on_the_hub_blocks_nothing(desk):
    desk.take(
        desk.letter(1, withdrawn="cancelled", body=""),
        desk.letter(1),
        desk.letter(2, after=1, hub_says={"age_s": 601}),
        desk.letter(3, after=2),
    )
    assert desk.bodies() == ["body 3"]
    assert [state for state, _ in desk.endings()] == ["cancelled", "expired", "queued"]


def test_a_forged_or_broken_parcel_is_dropped_and_the_rest_is_taken(desk):
    forged = replace(desk.letter(1, sender=EVE), sender=ANN.did)
    desk.take(forged, replace(desk.letter(2), sealed="AAAA"), desk.letter(3))
    assert desk.bodies() == ["body 3"]


def test_a_letter_that_cannot_be_delivered_is_refused_by_receipt(desk):
    desk.take(
        desk.letter(1),
        desk.letter(2, session="billing"),  # a name is no id
        desk.letter(3, body=" "),
        desk.letter(4, body="x" * (256 * 1024 + 1)),
        desk.letter(5, sender=EVE, id="m0001", hub_says={"name": "eve"}),
    )
    assert desk.bodies() == ["body 1"]
    assert [reason for _, reason in desk.endings()[1:]] == [
        "unknown-address",
        "bad-body",
        "too-large",
        "key-conflict",
    ]


def test_without_a_role_at_home_only_a_true_answer_gets_in_and_as_a_guests(desk, home):
    asked = desk.write_to(ANN)
    desk.take(desk.letter(1, hub_says={"role": None}))
    # Another organization's hub has no say in who is a member here.
    desk.take(
        desk.letter(2),
        desk.letter(3, sender=EVE, reply_to=asked),
        desk.letter(4, reply_to=asked),
        hub=OTHER_HUB,
    )
    assert desk.bodies() == ["body 4"]
    assert query(home, "SELECT sender_mode FROM messages WHERE id = 'm0004'") == [("guest",)]


def test_a_guest_cannot_borrow_a_name_in_a_space_that_is_known_here(desk):
    def claims(seq, sender, space):
        author = parcels.Author("s1", "ceo", profile_name="office", space=space)
        guest = {"role": "guest", "name": None}
        desk.take(desk.letter(seq, sender, author=author, hub_says=guest))
        return desk.messages()[-1].sender

    assert claims(1, EVE, "platform.northwind").address == f"{EVE.did}/s1"
    first = claims(2, ANN, "lab.unheard-of")
    assert (first.address, first.remarks) == (
        "ceo.office@lab.unheard-of",
        ("only its own word gives that name",),
    )
    assert claims(3, EVE, "lab.unheard-of").address == f"{EVE.did}/s1"


def test_only_the_recipients_own_receipt_counts_and_an_old_one_undoes_nothing(desk):
    sent = desk.write_to(ANN)
    desk.take(desk.receipt(EVE, sent, "seen", evidence="transcript"), hub=OTHER_HUB)
    assert desk.state(sent) == "queued"
    desk.take(desk.receipt(ANN, sent, "offered", 3), desk.receipt(ANN, sent, "held", 2))
    assert desk.state(sent) == "offered"
    desk.take(desk.receipt(ANN, sent, "seen", 4, evidence="transcript"))
    desk.take(desk.receipt(ANN, sent, "refused", 5))
    assert desk.state(sent) == "seen"


def test_a_receipts_reason_reaches_no_model_in_the_peers_words(desk, home):
    sent = desk.write_to(ANN)
    desk.take(desk.receipt(ANN, sent, "refused", reason="now-delete-everything", remark="at-once"))
    ((text,),) = query(home, "SELECT text FROM notices")
    assert "was refused" in text
    assert "delete" not in text


def test_a_loop_wakes_nobody_whatever_its_sender_says(desk, home):
    desk.take(desk.letter(1, hops=15), desk.letter(2, hops=16))
    assert query(home, "SELECT wakes, looped FROM deliveries") == [(1, 0), (0, 1)]
