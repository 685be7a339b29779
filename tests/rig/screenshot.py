"""python -m tests.rig.screenshot FOLDER: pictures of `top` over a mixed team of real sessions.

They are what tmux shows at 80x24, in a dark and a light palette. docs/top.svg is board-dark.svg.
"""

import io
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from rich import terminal_theme
from rich.console import Console
from rich.text import Text

from tests.rig import fixtures, isolation
from tests.rig.driving import drivers
from tests.rig.home import PEERPOST, Home
from tests.rig.model import Call, Model, Stall
from tests.rig.scripts import reply_with, send
from tests.rig.teams import ask
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

_CLIENTS = ("claude-code", "codex", "pi", "goose")
_COLOURS = "2e3436 cc0000 4e9a06 c4a000 3465a4 75507b 06989a d3d7cf"
_BRIGHT = "888a85 ef5350 8ae234 fce94f 729fcf d08fd0 34e2e2 eeeeec"
_PALETTES = {
    "dark": ("1e1e24", "dddddd", _BRIGHT, _BRIGHT),
    "light": ("ffffff", "1a1a1a", _COLOURS, _BRIGHT),
}
# Rich's own template fetches a font from the web.
_SVG = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg"
xml:space="preserve"><style>
.{unique_id}-matrix {{
  font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: 20.26px
}}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style><defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g></g></svg>
"""


def save(terminal, folder, name):
    def rgb(digits):
        return tuple(bytes.fromhex(digits))

    screen = Text.from_ansi(terminal._run("capture-pane", "-p", "-e", "-N").rstrip("\n"))
    for palette, (back, fore, *rest) in _PALETTES.items():
        colours = ([*map(rgb, each.split())] for each in rest)
        theme = terminal_theme.TerminalTheme(rgb(back), rgb(fore), *colours)
        console = Console(record=True, width=80, file=io.StringIO(), color_system="standard")
        console.print(screen, no_wrap=True, crop=True)
        svg = console.export_svg(title="peerpost top", theme=theme, code_format=_SVG, unique_id="t")
        (folder / f"{name}-{palette}.svg").write_text(svg)


def stage(home, model, clients):
    def checkout(repository, name=None, branch=None):
        folder = home.path / "code" / repository
        if not folder.exists():
            folder.mkdir(parents=True)
            fixtures.repository(home, folder)
            claude.trust(folder)
        if branch:
            fixtures.git(home, folder, "worktree", "add", "-b", branch, f"../{name}")
        return folder.with_name(name) if branch else folder

    def start(client, name, folder, prompt):
        window = clients[client].start(cwd=folder)
        window.turn(prompt)
        home.text("name", name, "--session", window.address)
        home.text("policy", "accept", "--session", name)
        return window

    claude = clients["claude-code"]
    home.text("profile", "desk")
    for client in clients.values():
        client.install()
    shop, payments, infra = map(checkout, ("shop", "payments", "infra"))
    lead, billing = (
        claude.start("--name", "lead", cwd=shop),
        claude.start("--name", "billing", cwd=payments),
    )
    claude.start("--name", "deploy", cwd=infra)
    api = start("codex", "api", checkout("shop", "api", "refunds"), "Add partial refunds")
    web = start("pi", "web", checkout("shop", "web", "checkout"), "Redesign the checkout")
    clients["goose"].start("--name", "docs", cwd=checkout("handbook")).turn("Update the handbook")
    model.on("look it up", Call("WebSearch", query="tax"), session=billing.id)
    billing.submit("look it up")
    until(lambda: billing.record()["status"] == "waiting")
    home.text("policy", "hold", "--session", "deploy")
    tasks = {
        "api": "Make refunds work for part of an order",
        "web": "Is checkout ready to merge?",
        "deploy": "Roll shop 4.2 out to staging",
        "billing": "Check the VAT rounding",
        "terminal": "May I drop the old coupon table?",
    }
    progress = reply_with("The schema is done", outcome="progress")
    model.on(tasks["api"], progress, Stall(), session=api.id)
    model.on(tasks["web"], reply_with("Yes. All 214 tests pass."), session=web.id)
    model.on("release 4.2", *(ask(*task) for task in tasks.items()), session=lead.id)
    send(home, "lead", "Get release 4.2 out today")
    until(lambda: len(home.json("tasks", "--all")["tasks"]) == len(tasks))
    lead.got("214 tests")
    lead.wait_idle()


def main(folder):
    with ExitStack() as stack:
        home, model = (stack.enter_context(closing(each())) for each in (Home, Model))
        clients = {n: stack.enter_context(closing(drivers()[n](home, model))) for n in _CLIENTS}
        stage(home, model, clients)
        top = Terminal(home, [PEERPOST, "top"], env=home.env, cwd=home.path, columns=80, rows=24)
        stack.callback(top.close)
        for name, keys, shown in (
            ("sessions", [], "1 for you"),
            ("board", ["Tab", "Down", "Down", "Down"], "progress:"),
            ("thread", ["Enter"], "answers"),
            ("writing", ["w", "Thanks, go ahead and merge"], "and merge"),
        ):
            top.press(*keys)
            top.wait_for(shown)
            until(lambda: top.screen() == top.screen())
            save(top, folder, name)


if __name__ == "__main__":
    if isolation.is_isolated():
        main(Path(sys.argv[1]))
    else:
        sys.exit(isolation.run_isolated([sys.executable, "-m", __spec__.name, *sys.argv[1:]]))
