"""Tuning each model with the same allowance, then fitting and testing it with each seed."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller
from typing import Any, NamedTuple, TypeVar

from graftrec.algorithm import LEAKY_SIDE, Algorithm, FitContext, Settings, SingleScorerAlgorithm
from graftrec.cache.disk import DiskCache, Record, fingerprint, with_file_dates
from graftrec.evaluation.search import coordinate_search
from graftrec.messages import GraftrecError, note
from graftrec.studies.entries import ModelEntry, Outcome
from graftrec.studies.held_out import EvaluationSplit
from graftrec.studies.runs import Runner
from graftrec.util.cluster import Cluster

T = TypeVar("T")
R = TypeVar("R")

FUSED_TRIALS = 3
"""Of a fused model's allowance. The trials before them tune its backbone alone."""
LEAST_GAIN = 0.005
"""A smaller rise in a network's validation score is mostly the luck of its seed."""
_SHORTEST_LISTS = 50
"""So that a kept run serves other studies, and other list lengths."""


class Attempt(NamedTuple):
    score: float
    settings: Settings
    seconds: float


@dataclass(frozen=True)
class Experiment:
    held_out: EvaluationSplit
    cache: DiskCache
    run: FitContext
    budget: float | None
    """Seconds for each training run."""
    cluster: Cluster | None = None
    """Where the runs take place, with `runner` as its shared object."""

    def admit(self, entry: ModelEntry) -> None:
        """Refuse a model that lacks its input, or that could cheat."""
        algorithm = entry.algorithm()
        try:
            algorithm.check(self.held_out.learned)
            algorithm.check_memory(self.held_out.learned, "it")
            if algorithm.has_seen(self.held_out.test) or algorithm.has_seen(
                self.held_out.validation.split.held_out
            ):
                raise GraftrecError(LEAKY_SIDE)
        except GraftrecError as error:
            raise GraftrecError(f"{entry.label}: {error}") from error

    def play(
        self,
        entry: ModelEntry,
        seeds: int,
        trials: int,
        k: int,
        tune_on: "Experiment | None" = None,
    ) -> None:
        """A failure is recorded in `entry`, and ends only the run that it happens in."""
        with _recording_failure(entry, "tuning"):
            entry.chosen = (tune_on or self).search(entry, trials)

        def test(seed: int) -> Outcome | None:
            with _recording_failure(entry, f"seed {seed}"):
                return self._test(entry, seed, max(k, _SHORTEST_LISTS))
            return None

        if not entry.errors:
            every = range(self.run.seed, self.run.seed + seeds)
            entry.outcomes += filter(None, self.map(test, every))

    def map(self, work: Callable[[T], R], jobs: Sequence[T]) -> Iterator[R]:
        """In turn or, with a cluster, all at once: each thread only waits for its runs."""
        if self.cluster is None:
            yield from map(work, jobs)
            return
        pool = ThreadPoolExecutor(len(jobs))
        try:
            yield from pool.map(work, jobs)
        finally:
            pool.shutdown(wait=False)

    def search(self, entry: ModelEntry, trials: int) -> Settings:
        """The best options that `trials` runs find. `auto` has none: it tunes itself."""
        if not isinstance(method := entry.algorithm(), SingleScorerAlgorithm):
            return {}
        start: Settings = {}
        # Or a search's luck with the backbone's options would pass for an effect of the fusion.
        if trials > FUSED_TRIALS and (unfused := method.unfused()) is not None:
            name, settings = unfused
            alone = ModelEntry(name, name, {x: settings[x] for x in entry.given if x in settings})
            start = self.search(alone, trials - FUSED_TRIALS)
            entry.trials, entry.tuning_seconds = alone.trials, alone.tuning_seconds
        moved, first = entry.algorithm(start), entry.trials + 1
        assert isinstance(moved, SingleScorerAlgorithm)
        axes = [axis for axis in moved.axes if not axis.points[0].keys() & entry.given.keys()]

        def attempt(point: Settings) -> Attempt:
            entry.trials += 1
            try:
                result = self._attempt(entry, point, self.run.seed)
            except GraftrecError:
                if entry.trials == first:
                    raise
                return Attempt(-math.inf, {}, 0)  # A step too far, such as a rate that diverges.
            entry.tuning_seconds += result.seconds
            return result

        return coordinate_search(axes, attempt, lambda: entry.trials < trials, LEAST_GAIN)[0]

    def _attempt(self, entry: ModelEntry, point: Settings, seed: int) -> Attempt:
        method = entry.algorithm(point)
        job = methodcaller("tune", method, seed)
        return Attempt(**self._once(entry.name, method, seed, None, job))

    def _test(self, entry: ModelEntry, seed: int, k: int) -> Outcome:
        stopping: Settings = {}
        if isinstance(entry.algorithm(), SingleScorerAlgorithm):
            # Each seed finds its own epochs, so that the interval covers the luck of stopping.
            stopping = self._attempt(entry, entry.chosen, seed).settings
        algorithm = entry.algorithm({**entry.chosen, **stopping})
        job = methodcaller("test", algorithm, seed, k)
        record = self._once(entry.name, algorithm, seed, k, job)
        return Outcome(**record, stopping=stopping, seed=seed)

    def _once(
        self,
        name: str,
        algorithm: Algorithm,
        seed: int,
        k: int | None,
        job: Callable[[Runner], Record],
    ) -> Record:
        about: list[Any] = [self._fingerprint, name, with_file_dates(algorithm.settings)]
        return self.cache.once(
            [*about, seed, k, self.budget, self.run.device],
            lambda: job(self.runner) if self.cluster is None else self.cluster.call(job),
        )

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.held_out, self.run.device, self.budget)

    @cached_property
    def _fingerprint(self) -> str:
        held_out = self.held_out
        rows = f"{fingerprint(held_out.learned)} {fingerprint(held_out.test)}"
        return f"{rows} {held_out} {held_out.seed}"


@contextmanager
def _recording_failure(entry: ModelEntry, stage: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A user's own backbone may raise anything.
        reason = error if isinstance(error, GraftrecError) else repr(error)
        entry.errors.append(f"{stage}: {' '.join(str(reason).split())}")
        note(f"{entry.label} failed in {entry.errors[-1]}")
