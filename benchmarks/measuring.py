"""Clocks, peak memory and Markdown tables. The memory figures need Linux."""

import ctypes
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

GRAFTREC = [sys.executable, "-m", "graftrec"]

# A process starts with its parent's peak memory, so a small one has to stand between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def best_time(work: Callable[[], object], tries: int = 3, enough: float = 30) -> float:
    """The seconds of the fastest try. It stops early once the tries add up to `enough`."""
    seconds: list[float] = []
    while len(seconds) < tries and sum(seconds) < enough:
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def call_cost(work: Callable[[], object], process: int | str = "self") -> Cost:
    """The best time of a call, and the most that it adds to the memory of `process`."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse freed memory unseen.
    Path(f"/proc/{process}/clear_refs").write_text("5")  # This resets the peak.
    before = _peak_megabytes(process)
    return Cost(best_time(work, 5, enough=0.7), _peak_megabytes(process) - before)


def _peak_megabytes(process: int | str) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1e3


def process_cost(command: list, folder: Path | None = None) -> Cost:
    """The time and the peak memory of a whole process."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def print_header(*headings: str) -> None:
    print_row(*headings)
    print("|---" * len(headings) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
