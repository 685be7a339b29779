"""Every public name of this version, one a line."""

import ast
import inspect
import re
from pathlib import Path

import click
from fastapi import FastAPI

import peerpost
from peerpost import api
from peerpost.cli import main
from peerpost.core import settings, states
from peerpost.hub import app
from peerpost.mcp import catalog

_SOURCE = Path(peerpost.__file__).parent
_DOCS = Path(__file__).parents[3] / "docs"
_CODED = ("Refused", "UsageError", "EnvironmentFault", "Note")


def present(tour):
    return {
        *tour.noted,
        *_commands(main.peerpost, "peerpost"),
        *_tools(),
        *_python(),
        *_codes(),
        *_routes(),
        *(f"setting {key}" for key in settings.KEYS),
        *(f"state {state}" for state in states.TRANSITIONS),
    }


def _commands(command, path):
    yield f"command {path}"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        for name in [f"${arguments.index(parameter) + 1}"] if is_argument else parameter.opts:
            yield f"command {path} {name}"
            choices = getattr(parameter.type, "choices", ())
            yield from (f"command {path} {name}={choice}" for choice in choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _tools():
    for tool in catalog.listing({}):
        yield f"tool {tool['name']}"
        for key, schema in tool["inputSchema"]["properties"].items():
            yield f"tool {tool['name']} {key}: {schema['type']}"


def _python():
    named = {name: getattr(peerpost, name) for name in peerpost.__all__}
    named |= {f"Mailbox.{n}": v for n, v in vars(api.Mailbox).items() if not n.startswith("_")}
    for name, value in named.items():
        yield f"python {name}"
        if hasattr(value, "_fields"):
            fields = (each for each in vars(value) if not each.startswith("_"))
            yield from (f"python {name}.{field}" for field in fields)
        else:
            parameters = inspect.signature(value).parameters
            yield from (f"python {name}({each})" for each in parameters if each != "self")
    yield from (f"python send({option})" for option in api.SendOptions.__annotations__)


def _codes():
    """Those that errors and notes are made with, and documented ones that are still in use."""
    nodes = [n for path in _SOURCE.rglob("*.py") for n in ast.walk(ast.parse(path.read_bytes()))]
    spelled = {node.value for node in nodes if isinstance(node, ast.Constant)}
    documented = (_DOCS / "json.md").read_text().partition("## Codes")[2]
    yield from (f"code {code}" for code in re.findall("`([a-z-]+)`", documented) if code in spelled)
    for node in nodes:
        is_coded = isinstance(node, ast.Call) and getattr(node.func, "id", None) in _CODED
        if is_coded and isinstance(node.args[0], ast.Constant):
            yield f"code {node.args[0].value}"


def _routes():
    described = FastAPI(routes=[*app.v1.routes, *app.operations.routes]).openapi()
    for path, methods in described["paths"].items():
        yield from (f"hub {method.upper()} {path}" for method in methods)
    for name, schema in described["components"]["schemas"].items():
        shape = name.partition("-")[0]
        yield from (f"hub <{shape}>.{field}" for field in schema.get("properties", ()))
