"""Time whole processes against each other, in turns, so that a drift in the machine's speed touches all alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

BUSDATA = [sys.executable, "-m", "busdata"]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)


def race(steps: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """The median seconds of each step. Steps run in their order; one whose name starts with _ is not reported."""
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items() if not name.startswith("_")}


def print_ratios(seconds: Mapping[str, float], base: str) -> None:
    for name, value in seconds.items():
        print(f"{name:34} {value:7.2f} s  {value / seconds[base]:5.2f}× {base}")
