"""python -m benchmarks [TOPIC...]: print each figure beside its target."""

import importlib
import os
import pkgutil
import sys

from benchmarks import topics
from tests.rig import isolation
from tests.rig.home import Home


def main(chosen):
    if not isolation.is_isolated():
        return isolation.run_isolated([sys.executable, "-m", "benchmarks", *chosen])
    known = [module.name for module in pkgutil.iter_modules(topics.__path__)]
    if unknown := set(chosen) - set(known):
        return f"There is no topic {', '.join(unknown)}. The topics are {', '.join(known)}."
    missed = 0
    for name in chosen or known:
        print(f"\n{name}", flush=True)
        home, environment = Home(), dict(os.environ)
        os.environ.update(home.env)
        try:
            for figure in importlib.import_module(f"{topics.__name__}.{name}").measure(home):
                print(f"  {figure}", flush=True)
                missed += not figure.holds
        finally:
            home.close()
            os.environ.clear()
            os.environ.update(environment)
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
