"""The operator's command. The hub's packages are an extra, and are loaded only here."""

import logging
import os
from collections.abc import Callable
from typing import Any

import click

from peerpost.cli import output
from peerpost.core.errors import EnvironmentFault
from peerpost.core.spaces import bounds
from peerpost.host import installation, state_folder


def _rate_option(caller: str, default: int) -> Callable[[Callable[..., None]], Any]:
    name, text = f"--{caller}-rate", f"Requests a second from one {caller}."
    kind = click.IntRange(min=1)
    return click.option(name, type=kind, default=default, show_default=True, metavar="N", help=text)


@click.group()
def hub() -> None:
    """Run the server that Spaces live on."""


@hub.command()
@click.option("--listen", default="127.0.0.1:8470", show_default=True, metavar="HOST:PORT")
@click.option("--url", metavar="URL", help="Where members reach it, if not where it listens.")
@click.option(
    "--database",
    metavar="URL",
    envvar="PEERPOST_HUB_DATABASE",
    help="A PostgreSQL database, in place of SQLite.",
)
@click.option(
    "--data",
    metavar="DIR",
    help="The folder for SQLite and the journal of roles. [default: ~/.peerpost/hub]",
)
@click.option("--org", metavar="NAME", help="The organization; made if it is new.")
@click.option("--space", metavar="NAME", help="The Space; made if it is new.")
@click.option("--tls-cert", metavar="FILE", help="An ordinary certificate chain, in PEM.")
@click.option("--tls-key", metavar="FILE", help="Its key.")
@click.option("--proxy", metavar="ADDRESS", help="A reverse proxy that has the certificate.")
@click.option("--new-certificate", is_flag=True, help="Replace the self-signed certificate.")
@click.option("--admin-invite", is_flag=True, help="Print an admin invite.")
@click.option("--suspend-roles", is_flag=True, help="Suspend all roles but the admins'.")
@_rate_option("profile", bounds.PROFILE_REQUESTS_PER_S)
@_rate_option("address", bounds.ADDRESS_REQUESTS_PER_S)
@click.pass_context
def serve(context: click.Context, /, data: str | None, **given: Any) -> None:
    """Serve until stopped. For a new Space it prints one admin invite."""
    try:
        from peerpost.hub import server
    except ModuleNotFoundError as error:
        raise EnvironmentFault(
            "missing-extra",
            f"The hub needs the package {error.name}, of peerpost's hub extra. Install that with "
            f"`{installation.command_to_add('hub')}`.",
        ) from None
    home = state_folder.locate(context.find_root().params.get("home"), os.environ)
    folder = os.path.abspath(os.path.expanduser(data or os.path.join(home, "hub")))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    server.serve(server.Options(data=folder, **given), output.lines)
