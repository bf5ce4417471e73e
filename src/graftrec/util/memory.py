"""Refusing a job that cannot fit in memory, before the system kills it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from graftrec.messages import GraftrecError

_SMALL = 1e7
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_memory() -> float:
    """In bytes: what the machine has free, within any limit on this container or process."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available, *_cgroup_room()]
    for name, size in (("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")):
        if hasattr(psutil, name) and (limit := process.rlimit(getattr(psutil, name))[0]) > 0:
            room.append(limit - getattr(used, size, 0))
    return max(0, min(room))


def _cgroup_room() -> Iterator[int]:
    """What is left under the limit of this process's cgroup, and of each one above it."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers not in ("", "memory"):  # Those of version 2, and of version 1.
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        own = Path(path.lstrip("/"))
        for folder in (_CGROUPS / controllers / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # "max" means no limit.
                limit = int((folder / name).read_text())
                # Cached files do not count: the kernel gives their memory back.
                stats = (folder / "memory.stat").read_text()
                yield limit - sum(map(int, re.findall(r"(?m)^(?:anon|total_rss) (\d+)", stats)))


def need_memory(size: float, job: str, way_out: str) -> None:
    """Refuse `job` unless `size` bytes are free. Estimate low, so that none is refused wrongly."""
    if size > _SMALL and size > (free := free_memory()):
        raise GraftrecError(
            f"{job} would take about {gigabytes(size)} of memory, and {gigabytes(free)} is free.\n"
            f"  {way_out}"
        )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e9:.2f} GB"
