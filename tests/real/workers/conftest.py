import pytest

from tests.rig.driving import drivers
from tests.rig.workers import Machine


@pytest.fixture
def clients(home, model, machine):
    """Sets up the real clients of these names."""
    made = []

    def set_up(*names):
        for name in names:
            made.append(drivers()[name](home, model))
            made[-1].install()
        return made[-len(names) :]

    yield set_up
    faults = home.state / "faults.log"
    logged = faults.read_text() if faults.exists() else ""
    machine.crash()
    for each in made:
        each.close()
    assert "launching" not in logged, logged


@pytest.fixture
def machine():
    made = Machine()
    yield made
    made.crash()
