"""python -m tests.rig.screenshot FOLDER: pictures of `top` over a team of real sessions.

They are what tmux shows at 80x24, in a dark and a light palette. docs/top.svg is board-dark.svg.
"""

import io
import sys
from pathlib import Path

from rich import terminal_theme
from rich.console import Console
from rich.text import Text

from tests.rig import fixtures, isolation
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.home import PEERPOST, Home
from tests.rig.model import Call, Model, Stall
from tests.rig.scripts import reply_with, send
from tests.rig.terminal import Terminal
from tests.rig.waiting import until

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


def stage(home, model, claude):
    def start(name, repository, branch=None):
        folder = home.path / "code" / repository
        if not folder.exists():
            folder.mkdir(parents=True)
            fixtures.repository(home, folder)
        if branch:
            fixtures.git(home, folder, "worktree", "add", "-b", branch, f"../{name}")
        claude.trust(folder)
        return claude.start("--name", name, cwd=folder.with_name(name) if branch else folder)

    home.text("profile", "desk")
    home.text("install", "claude-code")
    lead, api = start("lead", "shop"), start("api", "shop", "refunds")
    web, billing = start("web", "shop", "checkout"), start("billing", "payments")
    docs = start("docs", "handbook")
    start("deploy", "infra")
    docs.turn("hello")
    docs.kill()
    model.on("look it up", Call("WebSearch", query="tax"), session=billing.id)
    billing.submit("look it up")
    until(lambda: billing.record()["status"] == "waiting")
    home.text("policy", "hold", "--session", "deploy")
    question = "Is the refund flow ready to merge?"
    model.on(question, claude.shell("ls"), Stall(), session=api.id)
    model.on(question, reply_with("Yes. All 214 tests pass on checkout."), session=web.id)
    steps = (
        Call("send", to="docs", text="Describe refunds in the handbook"),
        Call("send", to="deploy", text="Roll shop 4.2 out to staging"),
        Call("send", to="api,web", text=question, ask=True, wait=600),
    )
    model.on("release 4.2", *steps, session=lead.id)
    send(home, "lead", "Get release 4.2 out today")
    web.got("for lead.")
    web.wait_idle()


def main(folder):
    home, model = Home(), Model()
    claude = ClaudeCode(home, model)
    try:
        stage(home, model, claude)
        top = Terminal(home, [PEERPOST, "top"], env=home.env, cwd=home.path, columns=80, rows=24)
        for name, keys, shown in (
            ("sessions", [], "waits for api"),
            ("board", ["Tab"], "approve"),
            ("thread", ["Down", "Down", "Enter"], "answers"),
            ("writing", ["w", "Thanks, go ahead and merge"], "and merge"),
        ):
            top.press(*keys)
            top.wait_for(shown)
            until(lambda: top.screen() == top.screen())
            save(top, folder, name)
        top.close()
    finally:
        claude.close()
        model.close()
        home.close()


if __name__ == "__main__":
    if isolation.is_isolated():
        main(Path(sys.argv[1]))
    else:
        sys.exit(isolation.run_isolated([sys.executable, "-m", __spec__.name, *sys.argv[1:]]))
