"""The hub's stored format: what the migrations make, and what earlier versions wrote."""

import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from peerpost.core.errors import Refused
from peerpost.core.spaces import invites
from peerpost.hub import tables
from tests.rig.spaces import formats
from tests.rig.spaces.hubs import Hub, Profile, refusal, sql

TIMES = {
    "parcels": "posted_at",
    "invites": "expires_at",
    "session_names": "ends_at",
    "former_profile_names": "ends_at",
}


def test_the_migrations_add_up_to_the_schema(hub):
    def differences(db):
        return compare_metadata(MigrationContext.configure(db), tables.metadata)

    assert hub.transact(differences) == []


def test_a_newer_database_is_refused_untouched(home, own_hub):
    own_hub.kill()
    own_hub.sql("UPDATE alembic_version SET version_num = '9999'")
    said = home.text("hub", "serve", "--listen", own_hub.address, *own_hub.place, status=1)
    assert "Upgrade peerpost" in said
    assert own_hub.sql("SELECT * FROM alembic_version") == [("9999",)]


@pytest.mark.parametrize("number", sorted(path.stem for path in formats.FOLDER.glob("*.sqlite")))
def test_a_database_of_each_format_opens_whole(home, new_database, request, number):
    database, data = new_database(), home.folder("restored")
    saved = formats.FOLDER / f"{number}.{'postgresql' if database else 'sqlite'}"
    if database:
        request.getfixturevalue("postgres").restore(saved, database)
    else:
        shutil.copy(saved, data / "hub.db")
    for journal in formats.FOLDER.glob(f"{saved.name}.*.journal"):
        shutil.copy(journal, data / journal.name.removeprefix(f"{saved.name}."))
    for table, column in TIMES.items():  # or they would have run out since
        sql(database, data, f"UPDATE {table} SET {column} = {column} + 1e9")
    invite = saved.with_name(f"{saved.name}.invite").read_text()

    hub = Hub(home, database, data=data)
    assert hub.invite is None
    hub.pin = invites.parse(invite).pin
    ann, bob = Profile(hub, key=formats.ANN), Profile(hub, key=formats.BOB)
    bob.space = "platform.northwind"
    assert {(each.did, each.name, each.role) for each in ann.members(bob.space)} == {
        (ann.did, "ann", "admin"),
        (bob.did, "bob", "member"),
        (formats.GUEST.did, None, "guest"),
    }
    assert [row.action for row in ann.audit(bob.space)][-3:] == ["grant", "revoke", "invite"]
    assert [each.card.id for each in ann.directory(bob.space, stopped=True)] == ["s1", "s2"]
    assert ann.look_up("api", bob, "bobby").matches[0].card.nickname == "billing"
    assert bob.bodies() == ["first", "second é"]
    with pytest.raises(Refused, match="unlisted"):
        bob.directory("vault.northwind")
    revoked = Profile(hub, key=formats.REVOKED)
    shown = bob.key.pass_for(revoked.did)
    assert revoked.write(bob, kind="reply", shown_pass=shown) == "not-allowed"
    assert refusal(Profile(hub).directory, bob.space) == "not-allowed"
    assert Profile(hub, contact=ann.standing(bob.space).contact).directory(bob.space)
    assert Profile(hub, invite, "newcomer").space == bob.space
