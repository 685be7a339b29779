"""`peerpost space` and `peerpost link`. The list of commands loads this, so it loads no HTTP."""

import logging

import click

from peerpost.cli.invocation import Invocation


class _LoadedOnUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from peerpost.cli.space_commands import group

        self.commands = group.commands
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands[cmd_name] if cmd_name in self.list_commands(ctx) else None


space = _LoadedOnUse("space", help="Reach sessions on other machines and in other organizations.")


@click.command()
@click.option("--until-idle", is_flag=True, help="End when no session runs and no mail waits.")
@click.pass_obj
def link(call: Invocation, until_idle: bool) -> None:
    """Carry this profile's remote mail, in the foreground. It also starts by itself."""
    from peerpost.actions import spaces

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("peerpost").setLevel(logging.INFO)
    spaces.run_link(call, until_idle=until_idle)
