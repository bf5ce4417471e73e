"""Blocks of NumPy and SciPy work on every core. By themselves, only dense products use them."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from graftrec.util.memory import free_memory

T = TypeVar("T")
R = TypeVar("R")

_CORES = threading.Lock()
"""Held while the cores are in use. BLAS's thread count is global, so only one caller lowers it."""


def prime_allocator() -> None:
    """glibc keeps freed memory up to twice the largest block that it has freed, of at most 32 MB.

    Below that, each step gives its tables back to the system and faults them in again.
    """
    np.empty(31 << 20, np.uint8)


def in_threads(work: Callable[[T], R], jobs: Iterable[T], bytes_a_job: float) -> list[R]:
    """`map`, on as many threads as BLAS has and memory allows. BLAS has one meanwhile."""
    jobs = list(jobs)
    prime_allocator()
    if len(jobs) < 2 or not _CORES.acquire(blocking=False):
        return list(map(work, jobs))
    try:
        blas = ThreadpoolController().select(user_api="blas")
        cores = max((x["num_threads"] for x in blas.info()), default=os.cpu_count() or 1)
        pool = ThreadPoolExecutor(max(1, min(cores, int(free_memory() / bytes_a_job))))
        with blas.limit(limits=1):
            try:
                return list(pool.map(work, jobs))
            finally:
                pool.shutdown(cancel_futures=True)
    finally:
        _CORES.release()
