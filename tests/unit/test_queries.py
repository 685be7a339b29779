"""Each typed method of the store and of the search index agrees with its SQL and is used."""

import importlib
import inspect
import re
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from types import UnionType
from typing import get_args, get_origin, get_type_hints

import apsw
import apsw.ext
import pytest

import peerpost
from peerpost.store import migrating

SOURCE = Path(peerpost.__file__).parent
SEARCH = SOURCE / "transcript_search"
# The statements of each subject, by the name that callers know it by.
FILES = {path.stem: path.with_suffix(".sql") for path in SOURCE.glob("store/queries/[a-z]*.*")}
FILES["sql"] = SEARCH / "queries.sql"
pytestmark = pytest.mark.parametrize("subject", sorted(FILES))


def methods(subject):
    module = ".".join(FILES[subject].relative_to(SOURCE.parent).with_suffix("").parts)
    declared = vars(importlib.import_module(module).Queries)
    return {name: each for name, each in declared.items() if not name.startswith("_")}


def statements(subject):
    return re.findall(r"-- name: (\w+)\n(.*?)(?=-- name: |\Z)", FILES[subject].read_text(), re.S)


@pytest.fixture
def schema(subject):
    with closing(apsw.Connection(":memory:")) as connection:
        if FILES[subject].parent == SEARCH:
            connection.create_scalar_function("fold", str.casefold, 1)
            connection.execute((SEARCH / "schema.sql").read_text()).fetchall()
        else:
            migrating.migrate(connection, migrating.scripts())
        yield connection


def compiled(schema, sql):
    """The statements under one name, compiled and not run."""
    while sql:
        details = apsw.ext.query_info(schema, sql)
        if details.has_vdbe:
            yield details
        sql = details.query_remaining


def fits(columns, result):
    """Whether rows with that many columns can be read as the return type."""
    if get_origin(result) in (list, Iterator) or isinstance(result, UnionType):
        result = get_args(result)[0]
    if get_origin(result) is tuple:
        return columns > 0 if ... in get_args(result) else columns == len(get_args(result))
    return columns == (0 if result is type(None) else len(getattr(result, "_fields", [result])))


def test_each_method_has_one_statement_and_each_statement_a_method(subject):
    assert sorted(name for name, _ in statements(subject)) == sorted(methods(subject))


def test_parameters_and_columns_agree(subject, schema):
    for name, sql in statements(subject):
        method = methods(subject)[name]
        types, parts = get_type_hints(method), [*compiled(schema, sql)]
        bound = {each for part in parts for each in part.bindings_names}
        parameters = [*inspect.signature(method).parameters.values()][1:]
        # A default would never be filled in: the declared method is not the one that runs.
        assert all(each.default is each.empty for each in parameters), name
        if "row" in types:
            assert [each.name for each in parameters] == ["row"], name
            assert bound <= set(types["row"]._fields), name
        else:
            assert bound == {each.name for each in parameters}, name
        widths = {len(part.description) for part in parts} - {0} or {0}
        assert all(fits(columns, types["return"]) for columns in widths), name


@cache
def source():
    return "\n".join(path.read_text() for path in SOURCE.rglob("*.py"))


def test_every_method_is_used(subject):
    used = re.findall(rf"\b{subject}\s*\.(\w+)", source())
    assert [name for name in methods(subject) if name not in used] == []
