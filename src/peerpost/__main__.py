"""The `peerpost` command. What runs most often is told apart here, and loads no click."""

import atexit
import gc
import sys


def main() -> int:
    words, options = sys.argv[1:], {}
    while len(words) > 2 and words[0] in ("--home", "--as"):
        options[words[0]], words = words[1], words[2:]
    folder, as_name = options.get("--home"), options.get("--as")
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # or Python would walk through them all once more as it ends
    match words:
        case ["mcp"] | ["mcp", "--client", _]:
            from peerpost.mcp.server import serve

            return serve(folder, as_name, words[2] if words[2:] else None)
        case ["hook", client]:
            from peerpost.mcp import hook_command

            return hook_command.run(folder, client)
        case ["launch", key, launched_at]:
            from peerpost.actions.workers import carry_out

            return carry_out(folder, key, launched_at)
        case ["send", address, text] | ["send", address, text, "--json"] if "-" not in (
            address[:1],
            text[:1],
        ):
            from peerpost.cli import plain_send

            return plain_send.run(folder, as_name, address, text, as_json=len(words) > 3)
    from peerpost.cli.main import run_command

    return run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
