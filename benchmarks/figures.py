"""What a topic yields, and how it takes its timings."""

import statistics
import time
from dataclasses import dataclass

_SCHEDULER_CLOCK = 2  # in the id of a Linux process's clock, as clock_getcpuclockid makes it


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""  # the absolute readings behind a ratio

    @property
    def holds(self):
        too_high = self.at_most is not None and self.value > self.at_most
        return not too_high and (self.at_least is None or self.value >= self.at_least)

    def __str__(self):
        bounds = [("at most", self.at_most), ("at least", self.at_least)]
        target = ", ".join(f"{word} {bound:g}" for word, bound in bounds if bound is not None)
        verdict = f"[{target}: {'met' if self.holds else 'MISSED'}]" if target else ""
        return f"{self.name:<58} {self.value:>9.4g} {self.unit:<5} {verdict} {self.detail}".rstrip()


def timings(*actions, rounds, in_a_row=1):
    """The seconds that each action took. They take turns, so that a noisy moment hits all alike."""
    samples = [[] for _ in actions]
    for _ in range(rounds):
        for action, taken in zip(actions, samples, strict=True):
            for _ in range(in_a_row):
                start = time.perf_counter()
                action()
                taken.append(time.perf_counter() - start)
    return samples


def medians(*actions, **turns):
    return [statistics.median(taken) for taken in timings(*actions, **turns)]


def ratio(name, seconds, baseline_seconds, **target):
    detail = f"({seconds * 1e3:.4g} ms against {baseline_seconds * 1e3:.4g} ms)"
    return Figure(name, seconds / baseline_seconds, "x", detail=detail, **target)


def processor_s(*pids):
    """What these processes have used so far. From the scheduler: clock ticks are too coarse."""
    return sum(time.clock_gettime((~pid << 3) | _SCHEDULER_CLOCK) for pid in pids)


def shares_of_a_core(groups, seconds):
    """For each group of pids, the percentage of one core that it uses over the next seconds."""
    began, before = time.monotonic(), [processor_s(*pids) for pids in groups]
    time.sleep(seconds)
    used = [processor_s(*pids) - earlier for pids, earlier in zip(groups, before, strict=True)]
    return [100 * each / (time.monotonic() - began) for each in used]
