"""A restore of the hub's database undoes no change to who may do what."""

import re
import shutil
from types import SimpleNamespace

import pytest

from peerpost.core.spaces import invites
from tests.rig.scripts import notes, query
from tests.rig.spaces.hubs import Hub, Profile, refusal
from tests.rig.waiting import until


def printed(hub):
    return re.findall(r"peerpost://\S+", hub.output())


def anew(profile):
    """The same profile, with no word of the hub's changes: as version 0.1.0 is, or a liar."""
    return Profile(profile.hub, key=profile.key)


@pytest.fixture
def past(own_hub, database_server):
    """A Space with a backup, and changes since. The hub is stopped."""
    ann = Profile(own_hub, own_hub.invite, "ann")
    bob, eve, ousted = ann.recruit("bob"), ann.recruit("eve"), ann.recruit("ousted", "admin")
    invite, holder = ann.new_invite(), ann.outsider()
    eve.write(bob, "waits in the backup")
    backup = own_hub.back_up(database_server)
    shutil.copytree(own_hub.data, folder := own_hub.home.base / "folder-then")
    late = Profile(own_hub, invite, "late")
    for profile in (eve, ousted):
        ann.revoke(ann.space, profile.did)
    ann.replace_link(ann.space)
    own_hub.kill()

    def assert_none_is_back():
        assert anew(bob).bodies() == []
        assert anew(eve).write(bob) != "stored"
        assert refusal(anew(ousted).grant, ann.space, eve.did, "member") == "not-allowed"
        assert refusal(anew(ousted).create_space, "new.northwind") == "not-allowed"
        assert refusal(Profile, own_hub, invite, "second") == "bad-invite"
        assert not holder.standing(ann.space).may_list

    return SimpleNamespace(**locals())


@pytest.mark.slow
def test_the_journal_brings_back_all_that_came_after_the_backup(own_hub, database_server, past):
    ann, bob = past.ann, past.bob
    for _ in range(2):
        own_hub.restore(database_server, past.backup)
        own_hub.start()
        assert "restored" in own_hub.output()
        past.assert_none_is_back()
        assert (past.late.write(ann), bob.write(ann)) == ("stored", "stored")
        actions = [row.action for row in ann.audit(ann.space)]
        assert actions[-4:] == ["join", "revoke", "revoke", "new-link"]
        own_hub.kill()
    own_hub.start()
    assert "restored" not in own_hub.output()


def let_back_in(hub, past):
    ann, bob = past.ann, past.bob
    assert bob.write(ann) == "suspended"
    ann.join(invites.parse(printed(hub)[-1]).secret, "ann")
    ann.grant(ann.space, bob.did, "member")
    assert bob.write(ann) == "stored"
    hub.restart()
    assert anew(bob).write(ann) == "stored"


@pytest.mark.slow
def test_on_a_new_machine_every_role_waits_for_an_admin(own_hub, database_server, past):
    shutil.rmtree(own_hub.data)
    own_hub.data.mkdir()
    own_hub.restore(database_server, past.backup)
    own_hub.start()
    past.assert_none_is_back()
    let_back_in(own_hub, past)


@pytest.mark.slow
def test_where_the_journal_went_back_too_a_members_word_tells(own_hub, database_server, past):
    shutil.rmtree(own_hub.data)
    shutil.copytree(past.folder, own_hub.data)
    own_hub.restore(database_server, past.backup)
    own_hub.start()
    with own_hub.http(headers=anew(past.eve).headers()) as http:
        forged = {"peerpost-mark": f"{'42' * 8}.{'00' * 32}"}
        assert http.get(f"/v1/spaces/{past.ann.space}", headers=forged).json()["role"] == "member"
    past.ann.collect([])
    past.assert_none_is_back()
    let_back_in(own_hub, past)


@pytest.mark.slow
def test_a_replaced_certificate_and_an_unlisting_outlast_a_restore(own_hub, database_server):
    ann = Profile(own_hub, own_hub.invite, "ann")
    backup = own_hub.back_up(database_server)
    ann.set_listed(ann.space, False)
    own_hub.restart("--new-certificate")
    own_hub.kill()
    own_hub.restore(database_server, backup)
    own_hub.start()
    link = invites.parse(printed(own_hub)[-1])
    assert link.pin != own_hub.pin
    own_hub.pin = link.pin
    assert not Profile(own_hub, contact=link.secret).standing(ann.space).may_list


def test_a_process_journals_what_another_did_and_repairs_a_database_under_it(home, postgres):
    first = Hub(home, postgres.new_database())
    ann = Profile(first, first.invite, "ann")
    eve = ann.recruit("eve")
    second = Hub(home, first.database)  # with a folder of its own, as on another machine
    second.pin = first.pin
    backup = first.back_up(postgres)
    ann.revoke(ann.space, eve.did)
    journal = next(second.data.glob("*.journal"))
    until(lambda: b"revoke" in journal.read_bytes())
    first.kill()
    first.restore(postgres, backup)
    until(lambda: "restored" in second.output())
    assert Profile(second, key=eve.key).write(ann) == "not-allowed"


def test_a_damaged_journal_is_named(home, own_hub):
    own_hub.kill()
    (journal := next(own_hub.data.glob("*.journal"))).write_text("damaged " * 100)
    if own_hub.database:  # its processes may have no folder of their own
        own_hub.start()
        assert str(journal) in own_hub.output()
        assert Profile(own_hub, own_hub.invite, "ann").space == "platform.northwind"
    else:
        said = home.text("hub", "serve", "--listen", own_hub.address, *own_hub.place, status=1)
        assert str(journal) in said


@pytest.mark.slow
def test_an_admins_machine_keeps_its_word_and_the_revoked_mail_never_arrives(home, machines):
    hub = Hub(home, None)
    laptop = machines.new("laptop", hub.invite)
    desk = machines.new("desk", laptop.invite())
    desk.json("show", laptop.open("boss")["did"])
    hub.kill()
    shutil.copytree(hub.data, snapshot := home.base / "snapshot")
    hub.start()
    with laptop.offline():
        with desk.offline():  # or its own link would tell
            laptop.json("space", "revoke", desk.did)
            hub.kill()
            shutil.rmtree(hub.data)
            shutil.copytree(snapshot, hub.data)
            hub.start()
        sent = desk.send("boss.laptop", "let me in")["id"]
        until(desk.has_posted_all)
    until(lambda: "suspended" in notes(desk.delivery(sent)))
    assert query(laptop, "SELECT id FROM messages") == []
    assert "admin invite in its log" in laptop.refusal("space", "members")["message"]
    assert laptop.json("space", "join", printed(hub)[-1])["role"] == "admin"
