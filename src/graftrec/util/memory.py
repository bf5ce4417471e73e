"""Refusing a job that cannot fit in memory, before the system kills it."""

from contextlib import suppress
from pathlib import Path

import psutil

from graftrec.messages import GraftrecError

_SMALL = 1e7
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")


def free_memory() -> float:
    """In bytes: what the machine has free, within any limit on this container or process."""
    process, room = psutil.Process(), [psutil.virtual_memory().available]
    used = process.memory_info()
    for name in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            room.append(int((_CGROUP / name).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(limit - used.vms)
    return max(0, min(room))


def need_memory(size: float, job: str, way_out: str) -> None:
    """`size` should err low: it is worse to refuse a job that would have run."""
    if size > _SMALL and size > (free := free_memory()):
        raise GraftrecError(
            f"{job} would take about {gigabytes(size)} of memory, and {gigabytes(free)} is free.\n"
            f"  {way_out}"
        )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e9:.2f} GB"
