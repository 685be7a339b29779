"""The `peerpost` command. Every session runs `mcp` and `hook`, so those two load no click."""

import sys


def main() -> int:
    words, options = [], {}
    arguments = iter(sys.argv[1:])
    for argument in arguments:
        if argument in ("--home", "--as", "--client"):
            options[argument] = next(arguments, "")
        else:
            words.append(argument)
    if words == ["mcp"] and all(options.values()):
        from peerpost.mcp.server import serve

        return serve(options.get("--home"), options.get("--as"), options.get("--client"))
    if len(words) == 2 and words[0] == "hook":
        from peerpost.mcp.hook_command import run

        return run(options.get("--home"), words[1])
    from peerpost.cli.main import run_command

    return run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
