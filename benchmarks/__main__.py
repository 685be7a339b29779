"""python -m benchmarks [TOPIC...]: print each figure beside its target."""

import importlib
import os
import pkgutil
import sys
import time
import traceback
from contextlib import closing
from unittest import mock

from benchmarks import topics
from tests.rig import isolation
from tests.rig.home import Home


def main(chosen):
    if not isolation.is_isolated():
        return isolation.run_isolated([sys.executable, "-m", "benchmarks", *chosen])
    known = [module.name for module in pkgutil.iter_modules(topics.__path__)]
    if unknown := set(chosen) - set(known):
        return f"There is no topic {', '.join(unknown)}. The topics are {', '.join(known)}."
    # Now, since the rig finds some programs on the PATH, which a scratch home replaces.
    modules = {name: importlib.import_module(f"{topics.__name__}.{name}") for name in known}
    results = [run(name, modules[name].measure) for name in chosen or known]
    return 0 if all(results) else 1


def run(name, measure):
    """Says whether all of a topic's targets hold. One that fails does not stop the others."""
    print(f"\n{name}", flush=True)
    home, began, holds = Home(), time.monotonic(), True
    with closing(home), mock.patch.dict(os.environ, home.env):
        try:
            for figure in measure(home):
                print(f"  {figure}", flush=True)
                holds &= figure.holds
        except Exception:
            traceback.print_exc()
            holds = False
    print(f"  ({time.monotonic() - began:.0f} s)", flush=True)
    return holds


sys.exit(main(sys.argv[1:]))
