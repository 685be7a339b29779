import shutil
import sys
import time

from peerpost.core.spaces import wire
from tests.rig import isolation
from tests.rig.home import Home
from tests.rig.postgres import Postgres
from tests.rig.spaces.formats import ANN, BOB, FOLDER, GUEST, REVOKED
from tests.rig.spaces.hubs import Hub, Profile, card


def fill(hub):
    """Returns an invite that is still good."""
    ann = Profile(hub, hub.invite, "ann", ANN)
    bob = Profile(hub, ann.invite(ann.space, wire.NewInvite()), "bobby", BOB)
    renamed = [wire.FormerName("api", time.time() + 3600)]
    bob.show(card("s1", "billing", former_names=renamed), card("s2", state="stopped"), name="bob")
    ann.grant(ann.space, GUEST.did, "guest")
    ann.revoke(ann.space, REVOKED.did)
    ann.create_space("vault.northwind")
    ann.set_listed("vault.northwind", False)
    ann.write(bob, "first", id="l1")
    ann.write(bob, "second é", id="l2")
    return ann.invite(ann.space, wire.NewInvite())


def main(number):
    if not isolation.is_isolated():
        return isolation.run_isolated([sys.executable, "-m", __package__, number])
    home, postgres = Home(), Postgres()
    for engine, database in (("sqlite", None), ("postgresql", postgres.new_database())):
        hub = Hub(home, database, "--org", "northwind", "--space", "platform")
        path = FOLDER / f"{number}.{engine}"
        path.with_name(f"{path.name}.invite").write_text(fill(hub) + "\n")
        shutil.copy(hub.back_up(postgres), path)
        for journal in hub.data.glob("*.journal"):
            shutil.copy(journal, f"{path}.{journal.name}")
    home.close()
    return postgres.close()


sys.exit(main(*sys.argv[1:]))
