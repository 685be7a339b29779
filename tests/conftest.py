import gc
import os
import shlex
import sys
from pathlib import Path

import pytest

from peerpost.host import processes
from tests.rig import isolation
from tests.rig.audit import assert_receipts_are_true
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.driving import drivers
from tests.rig.home import Home
from tests.rig.model import Model

gc.set_threshold(20_000)  # each worker imports every test, which makes many objects and no garbage
_PORTABLE, _REAL, _SLOW = (Path(__file__).parent / name for name in ("portable", "real", "slow"))

if isolation.HAS_NAMESPACES:  # the portable tests do without it: Wine 8 cannot load its library
    from hypothesis import settings
    from hypothesis.internal.conjecture import providers

    # It would draw constants from whichever modules a worker has loaded, and no seed would repeat.
    providers._get_local_constants = providers.Constants
    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")
    pytest_plugins = ["tests.rig.spaces.fixtures"]
    Home.forks = True


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if isolation.is_isolated() or not isolation.HAS_NAMESPACES:
        return None
    return isolation.run_isolated([sys.executable, "-m", "pytest", *config.invocation_params.args])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs):
    """Some sessions are found among processes, so no worker may see another's."""
    for spec in specs if isolation.HAS_NAMESPACES else ():
        spec.python = shlex.join(isolation.with_own_processes([sys.executable]))


def pytest_itemcollected(item):
    """Whatever needs more than Python stays out of `scripts/test --fast`, wherever it lies."""
    if {_REAL, _SLOW} & {*item.path.parents} or {"model", "postgres"} & {*item.fixturenames}:
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest start first, so that no worker is left alone with one at the end."""

    def length(item):
        folders = item.path.parents
        return _SLOW in folders, _REAL in folders, bool(item.get_closest_marker("slow"))

    items.sort(key=length, reverse=True)


@pytest.fixture(autouse=True)
def home(monkeypatch, request):
    """No test sees the real home or an inherited variable, in this process or in a child."""
    is_portable = request.path.is_relative_to(_PORTABLE)  # those start no real client
    assert isolation.is_isolated() or is_portable, "without Linux, run only tests/portable"
    scratch = Home()
    scratch.forks = not is_portable
    if not request.node.get_closest_marker("slow"):  # --fast does not install it
        (scratch.base / "tools/tmux").unlink(missing_ok=True)
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in (scratch.env | {isolation.MARK: "1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(scratch.project)
    yield scratch
    monkeypatch.undo()
    # What a test learned while it played another system would be believed by the next.
    for remembered in vars(processes).values():
        if hasattr(remembered, "cache_clear"):
            remembered.cache_clear()
    scratch.close()


@pytest.fixture
def model(home):
    """Every test that has a model ends by comparing each `seen` with the model's log."""
    server = Model()
    yield server
    server.close()
    isolation.end_processes_in(home.base)
    assert_receipts_are_true(home, server)


@pytest.fixture
def bare_claude(home, model):
    client = ClaudeCode(home, model)
    yield client
    client.close()


@pytest.fixture
def claude(bare_claude, home):
    home.text("install", "claude-code")
    return bare_claude


@pytest.fixture(params=drivers().values(), ids=drivers().keys())
def client(request, home, model):
    """Each real client in turn, with peerpost installed."""
    driver = request.param(home, model)
    driver.install()
    yield driver
    driver.close()
