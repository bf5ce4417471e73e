"""The checkpoints of one fit. A short fit writes none, and a finished one leaves none."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeVar

from graftrec.cache.disk import DiskCache, Record
from graftrec.messages import GraftrecError, note, quote
from graftrec.util.paths import PathLike

T = TypeVar("T")

EVERY = 60.0
_WORTH_KEEPING = 0.1
"""A finished step is kept if it took this share of the interval."""


@dataclass
class Checkpoints:
    """Saves and restores the steps of one fit. With no cache, it does nothing."""

    cache: DiskCache | None = None
    job: Any = None
    every: float = math.inf
    _started: float = field(default_factory=time.monotonic)
    _last: float = field(default_factory=time.monotonic)

    @classmethod
    @contextmanager
    def opened(
        cls, job: list[Any], folder: PathLike | None, every: float
    ) -> Iterator["Checkpoints"]:
        """Resume any checkpoints of `job`, and delete them once the block has finished."""
        if not (isinstance(every, Real) and every >= 0):
            raise GraftrecError(f"--checkpoint-every takes seconds, not {quote(every)}.")
        cache = DiskCache.at(folder)
        if folder is not None:
            cache.prepare("--checkpoints")
        if cache.adopt(job):
            note(f"resuming an interrupted fit from its checkpoints in {cache.folder}.")
        yield cls(cache, job, every)
        cache.clear()

    def once(
        self,
        about: list[Any],
        work: Callable[[], T],
        pack: Callable[[T], Record],
        unpack: Callable[[Record], T],
    ) -> T:
        """The result of a step of the fit, which `about` must tell from any other."""
        if (record := self.recall(about)) is not None:
            return unpack(record)
        started, result = time.monotonic(), work()
        if self.is_worth_keeping(time.monotonic() - started):
            self.keep(about, pack(result))
        return result

    def record(self, name: str, work: Callable[[], Record]) -> Record:
        """As `once`, for a step whose result is already a record."""
        return self.once([name], work, lambda same: same, lambda same: same)

    @property
    def is_due(self) -> bool:
        """Whether the interval has passed since the last checkpoint."""
        return time.monotonic() - self._last >= self.every

    def is_worth_keeping(self, seconds: float) -> bool:
        """Whether a finished step that took this long should be saved."""
        is_long = time.monotonic() - self._started >= self.every
        return is_long and seconds >= _WORTH_KEEPING * self.every

    def recall(self, about: list[Any]) -> Record | None:
        return self.cache.recall([self.job, about]) if self.cache and self.cache.used else None

    def keep(self, about: list[Any], record: Record) -> None:
        assert self.cache is not None
        try:
            self.cache.prepare("--checkpoints")
            self.cache.keep([self.job, about], record)
        except GraftrecError as error:
            # The fit itself is sound, and the model may be bound for another disk.
            note(f"going on without checkpoints: {error}")
            self.every = math.inf
        self._last = time.monotonic()
