"""python -m tests.rig.released store|surface: write this version's store or public names."""

import sys
from contextlib import closing

import apsw

from peerpost.store import migrating
from tests.rig import isolation
from tests.rig.released import FOLDER, SURFACE, surface
from tests.rig.released.tour import Tour


def write_store(tour):
    path = FOLDER / f"{len(migrating.scripts()):04}.sqlite"
    path.unlink(missing_ok=True)
    with closing(apsw.Connection(str(tour.home.state / "store.db"))) as store:
        store.set_busy_timeout(30_000)
        store.execute("VACUUM INTO ?", (str(path),))
    with closing(apsw.Connection(str(path))) as copy:
        # The first profile name is made from this machine's host name.
        copy.execute("UPDATE profiles SET name = 'tester-host' WHERE name != 'desk'; VACUUM")
    return path


def write_surface(tour):
    SURFACE.write_text("".join(f"{line}\n" for line in sorted(surface.present(tour))))
    return SURFACE


def main(wanted):
    writers = {"store": write_store, "surface": write_surface}
    if not wanted or set(wanted) - set(writers):
        return __doc__
    if not isolation.is_isolated():
        return isolation.run_isolated([sys.executable, "-m", __package__, *wanted])
    with closing(Tour()) as tour:
        tour.run()
        print(*(writers[each](tour) for each in wanted), sep="\n")
    return 0


sys.exit(main(sys.argv[1:]))
