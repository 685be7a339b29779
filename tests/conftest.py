import os
import sys

import pytest
from hypothesis import settings

from tests.rig import isolation
from tests.rig.audit import assert_receipts_are_true
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.home import Home
from tests.rig.model import Model

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if isolation.is_isolated():
        return None
    return isolation.run_isolated([sys.executable, "-m", "pytest", *config.invocation_params.args])


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """No test sees the real home or an inherited variable, in this process or in a child."""
    assert isolation.is_isolated()
    scratch = Home()
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in (scratch.env | {isolation.MARK: "1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(scratch.project)
    yield scratch
    monkeypatch.undo()
    scratch.close()


@pytest.fixture
def model(home):
    """Every test that has a model ends by comparing each `seen` with the model's log."""
    server = Model()
    yield server
    server.close()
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
