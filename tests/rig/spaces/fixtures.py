import pytest

from tests.rig.home import Home
from tests.rig.postgres import Postgres
from tests.rig.spaces.hubs import UNLIMITED, Hub, Profile
from tests.rig.spaces.machines import Machines


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(
    scope="session", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
)
def database_server(request):
    """Whatever uses this runs on both engines. SQLite has no server."""
    return None if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture(scope="session")
def new_database(database_server):
    return database_server.new_database if database_server else lambda: None


@pytest.fixture(scope="session")
def hub(new_database):
    """Shared by the tests that leave it running. Each makes organizations of its own."""
    operator = Home()
    shared = Hub(operator, new_database(), *UNLIMITED)
    yield shared
    output = shared.output()
    operator.close()
    assert "Traceback" not in output, output


@pytest.fixture
def own_hub(home, new_database):
    return Hub(home, new_database(), "--org", "northwind", "--space", "platform")


@pytest.fixture(scope="session")
def any_hub():
    """For what happens wholly on the profiles' machines, where the engine plays no part."""
    operator = Home()
    yield Hub(operator, None, *UNLIMITED)
    operator.close()


@pytest.fixture
def machines():
    made = Machines()
    yield made
    made.close()


@pytest.fixture
def admin(hub):
    return Profile(hub, hub.new_organization(), "boss")


@pytest.fixture
def boss(any_hub):
    return Profile(any_hub, any_hub.new_organization(), "boss")
