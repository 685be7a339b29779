"""`peerpost top`, through Textual's pilot at 80x24, and once in a real terminal."""

import asyncio
import functools
import time

import pytest
from rich.text import Text

import peerpost
from peerpost.actions.calls import open_runtime
from peerpost.actions.overview import Overview
from peerpost.tui.app import Top
from peerpost.tui.pages import Block
from tests.rig import fixtures
from tests.rig.scripts import listed, send
from tests.rig.teams import begin, inside, mailboxes, states


class View:
    """The application as a person sees it."""

    pilot = None

    async def press(self, *keys):
        await self.pilot.press(*keys)

    def segments(self):
        return self.pilot.app.screen._compositor.render_strips()

    def text(self):
        return "\n".join(" ".join(strip.text.split()) for strip in self.segments())

    def cursor(self):
        chosen = (s for s in self.segments() if any(g.style and g.style.reverse for g in s))
        return " ".join(" ".join(strip.text.split()) for strip in chosen)

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text()
            await asyncio.sleep(0.05)

    async def shows(self, *texts):
        await self.until(lambda: all(text in self.text() for text in texts))

    async def hides(self, text):
        await self.until(lambda: text not in self.text())


def piloted(test):
    """Runs an async test with the application open behind its `view`."""

    @functools.wraps(test)
    def run(**fixtures_given):
        async def session():
            async with Top(Overview(open_runtime())).run_test(size=(80, 24)) as pilot:
                fixtures_given["view"].pilot = pilot
                await test(**fixtures_given)

        asyncio.run(session())

    return run


@pytest.fixture
def view():
    return View()


@piloted
async def test_the_roster_is_by_repository_and_follows_each_change(home, view):
    await view.shows("0 running", "No session is running", "No mail yet")
    await view.press("enter", "a", "d", "r", "down", "tab", "enter", "end", "tab")
    shop = fixtures.repository(home, home.project)
    fixtures.git(home, shop, "worktree", "add", "-b", "refunds", "../elsewhere")
    api = fixtures.running(home, "api", cwd=home.base / "elsewhere")
    fixtures.running(home, "web", status="busy")
    fixtures.running(home, "ink", cwd=home.folder("blog"))
    await view.shows("3 running · 1 busy", "ink idle", "api idle", "web busy")
    rows = [line.split()[:5] for line in view.text().splitlines()[2:5]]
    assert [row[:3] for row in rows] == [
        ["blog", "ink", "idle"],
        ["shop", "api", "idle"],
        ["shop", "web", "busy"],
    ]
    await view.pilot.resize_terminal(120, 24)
    await view.shows("api idle claude refunds", "web busy claude main")
    assert home.json("who", "--all")["sessions"][-1]["client"] != "mailbox"

    api.update(status="waiting")
    await view.shows("api needs you", "1 needs you")
    assert "api needs you" in view.text().splitlines()[2]
    api.kill()
    await view.shows("api stopped", "2 running")
    fixtures.stopped(home, "ancient")
    await view.press("s")
    await view.shows("All sessions", "ancient stopped")


@piloted
async def test_mail_flows_with_its_state_and_stuck_mail_says_why(home, view):
    mailboxes(home, "ci", "lead")
    message = send(home, "ci", "build it", sender="lead")
    await view.shows("queued lead → ci build it")
    home.json("--as", "ci", "inbox")
    await view.shows("collected lead → ci build it")

    fixtures.stopped(home, "parked")
    send(home, "parked", "wake up")
    home.json("--as", "ci", "reply", message, "it is built")
    await view.shows("stuck terminal → parked", "1 stuck", "re it is built", "parked stopped")
    await view.press("tab")
    await view.shows("gets it on resume")
    assert "wake up" in view.cursor()

    begin(home, "--as", "lead", "ask", "ci", "which commit?")
    await view.shows("waits for ci", "task which commit?")


@piloted
async def test_a_thread_shows_whole_bodies_and_events_and_stays_live(home, view):
    mailboxes(home, "ci", "lead")
    body = "\n".join(["the question", *(f"line {number}" for number in range(40))])
    question = send(home, "ci", body, sender="lead")
    send(home, "ci", "unrelated", sender="lead")
    await view.shows("unrelated")
    await view.press("tab", "down", "enter")
    await view.shows("Thread", f"lead → ci {question}", "the question", "line 10")
    await view.press("end")
    await view.shows("line 39", "queued ci")
    home.json("--as", "ci", "inbox")
    home.json("--as", "ci", "reply", question, "the answer")
    await view.pilot.resize_terminal(80, 60)
    await view.shows("line 39", "queued ci", "collected ci", f"answers {question}", "the answer")
    assert "unrelated" not in view.text()
    await view.press("escape")
    await view.shows("Sessions", "unrelated")


@pytest.mark.slow
@piloted
async def test_the_longest_message_can_be_read_to_its_end(home, view):
    await view.shows("No mail yet")
    peerpost.Mailbox("reader")
    peerpost.send("reader", "".join(f"line {number:010}\n" for number in range(16_384)))
    await view.shows("line 0000000000")
    await view.press("tab", "enter")
    await view.shows("Thread", "line 0000000010")
    await view.press("end")
    await view.shows("line 0000016383")


@piloted
async def test_approve_and_deny_act_on_the_chosen_message_while_others_arrive(home, view):
    mailboxes(home, "deploy", "audit")
    home.text("policy", "hold")
    first, second = send(home, "deploy", "first"), send(home, "deploy,audit", "second")
    await view.shows("3 held")
    await view.press("tab", "down")
    assert "deploy second" in view.cursor()
    third = send(home, "deploy", "third")
    await view.shows("4 held", "a approve")
    await view.press("a", "a")
    await view.shows(f"Approved {second}", "3 held")
    await view.press("up", "enter")
    await view.shows("Thread", "first", "d deny")
    await view.press("d")
    await view.shows(f"Denied {first}", "its person denied it")
    assert states(home) == {
        (first, "deploy"): "refused",
        (second, "deploy"): "queued",
        (second, "audit"): "held",
        (third, "deploy"): "held",
    }


@piloted
async def test_writing_keeps_the_text_through_a_refusal_and_a_step_back(home, view):
    await view.shows("No mail yet")
    reviewer = peerpost.Mailbox("reviewer")
    await view.press("tab", "w", *"reveiwer", "enter", *"read q/a", "enter", *"draft", "ctrl+s")
    await view.shows("Did you mean reviewer", "read q/a")
    assert states(home) == {}
    await view.press("escape")
    await view.shows("No mail yet")
    await view.press("w")
    await view.shows("read q/a")
    await view.press("tab", "ctrl+u", *"reviewer", "ctrl+t")
    await view.shows("Write a question")
    await view.press("ctrl+s", "ctrl+s")
    await view.shows("terminal → reviewer", "queued m")
    (got,) = reviewer.inbox().messages
    assert (got.body, got.asks) == ("read q/a\ndraft", True)


@piloted
async def test_mail_for_you_is_collected_by_opening_it_and_can_be_answered(home, view):
    home.json("whoami")
    asking = begin(home, "--as", "ci", "ask", "terminal", "ship it?")
    await view.shows("for you ci → terminal task ship it?", "1 for you")
    await view.press("tab")
    await view.shows("r reply")
    assert list(states(home).values()) == ["queued"]
    await view.press("enter")
    await view.until(lambda: list(states(home).values()) == ["seen"])
    await view.press("r", *"yes", "ctrl+s")
    await view.until(lambda: asking.poll() is not None)
    assert b'"body": "yes"' in asking.stdout.read()


@piloted
async def test_other_peoples_text_stays_text(home, view):
    title = "[red]x[/] \x1b[2J"
    session = fixtures.running(home, cwd=home.folder("[b]"))
    session.update(name=title, nameSource="auto")
    send(home, session.id, "[bold]loud[/bold] [/] \x1b]0;owned\x07 \u202e 語")
    await view.shows("[b]", "[red]x[/]", "[bold]loud")
    await view.press("enter")
    await view.shows("[red]x[/] \\x1b[2J", "hello")
    await view.press("escape", "tab", "enter")
    await view.shows("[bold]loud[/bold] [/] \\x1b]0;owned\\x07 \\u202e 語")
    await view.press("w", "tab", "ctrl+u", *"[/]", "tab", "x", "ctrl+s")
    await view.shows("'[/]' is not an address")


@piloted
async def test_many_sessions_scroll_and_can_be_filtered_at_any_size(home, view):
    for number in range(40):
        fixtures.running(home, cwd=home.folder(f"{number % 2}/app{number // 2:02}"))
    await view.shows("40 running")
    await view.press("end")
    assert "1/app19" in view.cursor()
    await view.press("slash", *"qwrs")
    await view.shows("qwrs", "No session matches")
    await view.press("ctrl+u", *"0/app07")
    await view.shows("app07")
    await view.hides("app19")
    await view.press("enter")
    await view.until(lambda: "app07" in view.cursor())
    await view.press("escape", "home")
    await view.shows("0/app00", "0/app01")
    for size in ((20, 6), (200, 60)):
        await view.pilot.resize_terminal(*size)
        await view.press("pagedown")
    await view.press("home")
    await view.shows("0/app00", "q quit")


@piloted
async def test_it_uses_only_the_terminals_own_colours(home, view):
    """That is what makes it readable on light and dark alike."""
    fixtures.running(home, "api", status="waiting")
    send(home, "api", "hello")
    for keys, shown in (([], "hello"), (["tab", "enter"], "Thread"), (["w", "x"], "Write a")):
        await view.press(*keys)
        await view.shows(shown)
        for style in (g.style for strip in view.segments() for g in strip if g.style):
            assert style.bgcolor is None or style.bgcolor.is_default
            assert (
                style.color is None
                or style.color.is_default
                or style.color.number in (1, 2, 5, 6, 8)
            )


@piloted
async def test_faults_are_shown_and_it_carries_on(home, view):
    await view.shows("No mail yet")
    (home.state / "config.toml").write_text("wakes_per_minute = 'many'\n")
    await view.shows("1 problem", "wakes_per_minute must be")
    (home.state / "config.toml").unlink()
    await view.hides("1 problem")


@piloted
async def test_a_stalled_task_says_why_and_its_remedy_can_be_copied_whole(home, view):
    title = "Move the ledger to PostgreSQL"
    parked = fixtures.stopped(home, "parked", cwd=home.folder("long " * 20), title=title)
    home.json("ask", "parked", "run `rm -r .` now", "--wait", 0, status=4)
    command = listed(home, parked, "--all")["why"].split("`")[1]
    await view.shows("1 stalled", "1 task to finish", "task stopped · run", title)
    for keys in (["tab"], ["tab", "enter"]):
        await view.press(*keys)
        await view.shows("c copy", f"`{command[:20]}")
        assert f"{command[-5:]}`" not in view.text()  # it is cut, and not wrapped
        view.pilot.app.copy_to_clipboard("")
        await view.press("c")
        assert view.pilot.app.clipboard == command
    await view.press("question_mark")
    await view.shows("Help", "a task that cannot go on")
    keys = {key for binding in Top.BINDINGS for key in binding.key.split(",") if len(key) == 1}
    assert keys <= {word for line in view.text().splitlines() for word in line.split()[:4]}
    await view.press("question_mark", "escape")
    await view.shows("Sessions")


def test_a_picture_that_comes_while_its_screen_closes_is_dropped(home):
    fixtures.running(home, "api")

    async def story():
        app = Top(Overview(open_runtime()))
        async with app.run_test() as pilot:
            view = View()
            view.pilot = pilot
            await view.shows("api idle")
            await view.press("enter")
            await view.shows("handle")
            page = app.screen
            await app.pop_screen()
            page.show([Block("facts", Text("late"))] * 50)
            await app.board.remove_children()
            app.board.show(app.board.picture)
        app.board.show(app.board.picture)
        await app._report(Text("late"))
        return app.return_code

    assert not asyncio.run(story())


def test_it_needs_a_terminal_and_a_person(home):
    assert "who --json" in home.text("top", status=2)
    assert "for people" in home.text("top", status=3, **inside(fixtures.running(home)))


@piloted
async def test_a_refresh_that_ends_while_it_closes_is_dropped(home, view, monkeypatch):
    await view.shows("0 running")
    app = view.pilot.app

    async def refresh_late(_board):  # by now its widgets are gone
        app._overview.invalidate()
        await app._update()

    monkeypatch.setattr(type(app.board), "on_unmount", refresh_late, raising=False)
