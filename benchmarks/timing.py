"""Time whole processes against each other, in turns, so that a drift in the machine's speed touches all alike."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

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


def audit_against(reference: str, script: str, root: Path, workspace: Path, rounds: int) -> None:
    """Print the times of a first and a second audit of `root`, beside that of a script that is given it."""
    time.sleep(2)  # files younger than this are hashed on every run
    steps = {
        reference: lambda: run(sys.executable, "-c", script, root),
        "_clear": lambda: shutil.rmtree(workspace, ignore_errors=True),
        "first audit": lambda: run(*BUSDATA, "audit", root, "-m", workspace),
        "second audit": lambda: run(*BUSDATA, "audit", root, "-m", workspace),
    }
    print_ratios(race(steps, rounds), reference)
