"""python -m soak PART: send through faults, then compare each receipt with what models got."""

import argparse
import math
import os
import random
import sys
import time

from soak import claude, processes
from soak.disk import on_a_small_disk
from tests.rig import isolation
from tests.rig.home import Home

# Each part, with its full size in messages and faults.
PARTS = {"processes": (processes, 100_000, 1_000), "claude": (claude, 500, 50)}


def main(arguments):
    parser = argparse.ArgumentParser("python -m soak", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--messages", type=int, help="default: 100000, or 500 for claude")
    parser.add_argument("--faults", type=int, help="default: 1000, or 50 for claude")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop sending after this")
    given = parser.parse_args(arguments)
    if not isolation.is_isolated():
        return isolation.run_isolated(on_a_small_disk([sys.executable, "-m", "soak", *arguments]))
    part, messages, faults = PARTS[given.part]
    home, began = Home(), time.time()
    chance, deadline = random.Random(given.seed), began + given.minutes * 60
    os.environ.update(home.env)
    try:
        books = part.run(home, given.messages or messages, given.faults or faults, chance, deadline)
        verdict = books.compare(home.state / "store.db")
    finally:
        home.close()
    print(f"soak {given.part}, seed {given.seed}, {time.time() - began:.0f} s\n{verdict}")
    return 0 if verdict.holds else 1


sys.exit(main(sys.argv[1:]))
