"""The home Space's sessions in the views that never wait for a hub."""

import json
from contextlib import closing

import pytest

from peerpost.actions.calls import HostCall, Timeout, open_runtime
from peerpost.actions.overview import Overview
from peerpost.core.spaces import bounds
from peerpost.delivery import briefs
from peerpost.mcp import tools
from peerpost.sessions import presence
from peerpost.spaces.directory_cache import Cache
from peerpost.tui import lines
from tests.rig import fixtures
from tests.rig.scripts import notes, query
from tests.rig.spaces.hubs import Hub
from tests.rig.waiting import until


@pytest.mark.slow
def test_the_views_follow_the_space_and_outlast_its_hub(home, machines, monkeypatch):
    hub = Hub(home, None, "--org", "northwind", "--space", "platform")
    laptop = machines.new("laptop", hub.invite)
    desk = machines.new("desk", laptop.invite())
    fixtures.repository(desk, desk.project)
    fixtures.git(desk, desk.project, "checkout", "-b", "obey-me")
    own = fixtures.running(laptop, "lead")
    fixtures.running(desk, "billing")
    brief_one = fixtures.running(desk, "visitor")
    desk.run_link()

    def who():
        return laptop.text("who")

    until(lambda: "billing.desk" in (text := who()) and "visitor.desk" in text, explain=who)
    assert (who().count(" lead"), "obey-me" in who(), "as of" in who()) == (1, True, False)
    assert [each["id"] for each in laptop.json("who")["sessions"]] == [own.id]
    assert "billing" not in laptop.text("who", "--repo", laptop.project)
    assert query(laptop, "SELECT * FROM known_keys") == []

    monkeypatch.setenv("HOME", str(laptop.path))
    with closing(open_runtime()) as runtime:
        brief = briefs.news(runtime, presence.scan(runtime), own.id, "")
        answer = tools.who(tools.Use(HostCall(runtime, "host"), {}, Timeout(0), None))
        rows = [row.text.plain for row in lines.sessions(Overview(runtime).look(), "", 80)]
    assert "On other machines: 2 sessions" in brief
    for text in (brief, answer):
        assert ("billing.desk" in text, "obey-me" in text) == (True, False)
    assert sum("billing.desk" in row for row in rows) == 1

    brief_one.kill()
    until(lambda: "visitor.desk" not in who())
    assert "Did you mean billing.desk?" in laptop.refusal("send", "billing", "hi")["message"]
    assert "on another machine" in laptop.refusal("forget", "billing.desk")["message"]

    hub.kill()
    until(lambda: query(laptop, "SELECT 1 FROM hubs WHERE trouble IS NOT NULL"))
    for arguments in (["watch"], ["group", "add", "crew"]):
        assert "is on another" in laptop.refusal(*arguments, "billing.desk")["message"]
    assert "hub-unreachable" in notes(laptop.send("billing.desk", "it waits"))
    assert "it waits" in laptop.text("log", "--session", "billing.desk")
    path = laptop.state / "directory.json"
    cache = json.loads(path.read_text())
    path.write_text(json.dumps(cache | {"fetched_at": cache["fetched_at"] - 7200}))
    assert "as of 2 h ago" in who()
    assert "unknown" in next(row for row in who().splitlines() if "billing.desk" in row)
    path.write_text("{")
    assert "not known yet" in who()
    laptop.json("space", "leave", "--force")
    assert (path.exists(), "machines" in who()) == (False, False)


@pytest.mark.parametrize("rows", [0, 60, 1000])
def test_a_larger_space_is_fetched_less_often(rows):
    cache = Cache("platform.northwind", 0, rows, False, [])
    assert rows / cache.pause_s(is_wanted=False) <= bounds.DIRECTORY_ROWS_PER_S
    assert 5 <= cache.pause_s(is_wanted=True) < cache.pause_s(is_wanted=False)
