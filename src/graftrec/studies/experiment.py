"""Tuning each model with the same allowance of trials, then testing it with each seed."""

import math
import time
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
from graftrec.options import at_least_one
from graftrec.studies.entries import ModelEntry, Outcome
from graftrec.studies.held_out import EvaluationSplit
from graftrec.studies.runs import Runner
from graftrec.training.trainer import MAX_EPOCHS
from graftrec.util.cluster import Cluster

T = TypeVar("T")
R = TypeVar("R")

SEEDS, TRIALS = 3, 8
MIN_FUSED_TRIALS = 3
"""A fused model spends half of its trials with its fusion, and at least this many."""
LEAST_GAIN = 0.005
"""A smaller rise in a network's validation score is mostly the luck of its seed."""
_SHORTEST_LISTS = 50
"""So that a kept run serves other studies, and other list lengths."""


@dataclass(frozen=True)
class Allowance:
    """What each model of a comparison gets."""

    seeds: int
    trials: int
    ks: list[int]
    """The list lengths that are scored, ascending."""
    budget: float | None = None
    """Seconds for each training run."""

    def __post_init__(self) -> None:
        at_least_one("seeds", self.seeds)
        at_least_one("trials", self.trials)


class _Scored(NamedTuple):
    score: float


@dataclass(frozen=True)
class Experiment:
    """Runs models on one split. A finished run is read from the cache, and never repeated."""

    split: EvaluationSplit
    allowance: Allowance
    cache: DiskCache
    context: FitContext
    cluster: Cluster | None = None
    """Where the runs take place, with `runner` as its shared object."""

    def run(self, entries: list[ModelEntry], tune_on: "Experiment | None" = None) -> None:
        """Fill in each entry's results. With `tune_on`, options are searched for on its split."""
        for entry in entries:
            for experiment in filter(None, (self, tune_on)):
                experiment._check(entry)
        reporter = self.context.reporter
        reporter.say(str(self.split))

        def run_timed(entry: ModelEntry) -> str:
            started = time.perf_counter()
            self._tune_and_test(entry, tune_on or self)
            return f"{entry.label}: {time.perf_counter() - started:.0f} s"

        with reporter.bar("comparing", len(entries)) as advance:
            for nth, line in enumerate(self._map(run_timed, entries), 1):
                reporter.say(f"  {nth} of {len(entries)}, {line}")
                advance("")

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.split, self.context.device, self.allowance.budget)

    def _check(self, entry: ModelEntry) -> None:
        """Refuse a model that lacks its input, or that may already know the held-out events."""
        algorithm, split = entry.algorithm(), self.split
        held_out = split.test, split.validation.split.held_out
        if split.cold_validation is not None:
            held_out += (split.cold_validation.test,)  # type: ignore[assignment]
        try:
            algorithm.check(split.known)
            algorithm.check_memory(split.known, "it")
            if any(map(algorithm.has_seen, held_out)):
                raise GraftrecError(LEAKY_SIDE)
        except GraftrecError as error:
            raise GraftrecError(f"{entry.label}: {error}") from error

    def _tune_and_test(self, entry: ModelEntry, tuner: "Experiment") -> None:
        """A failure is recorded in `entry`, and ends only the run that it happens in."""
        with _recording_failure(entry, "tuning"):
            entry.chosen = tuner._search(entry, self.allowance.trials)
            if tuner is not self:
                growth = self.split.known.liked.nnz / tuner.split.known.liked.nnz
                algorithm = entry.algorithm(entry.chosen)
                entry.chosen = entry.protocol.for_other_data(entry.chosen, algorithm, growth)

        def test(seed: int) -> Outcome | None:
            with _recording_failure(entry, f"seed {seed}"):
                return self._test(entry, seed)
            return None

        if not entry.errors:
            seeds = range(self.context.seed, self.context.seed + self.allowance.seeds)
            entry.outcomes += filter(None, self._map(test, seeds))

    def _map(self, work: Callable[[T], R], jobs: Sequence[T]) -> Iterator[R]:
        """In turn or, with a cluster, all at once: each thread only waits for its runs."""
        if self.cluster is None or not jobs:
            yield from map(work, jobs)
            return
        pool = ThreadPoolExecutor(len(jobs))
        try:
            yield from pool.map(work, jobs)
        finally:
            pool.shutdown(wait=False)

    def _search(self, entry: ModelEntry, trials: int) -> Settings:
        """The best options that `trials` runs find. `auto` has none: it tunes itself."""
        if not isinstance(algorithm := entry.algorithm(), SingleScorerAlgorithm):
            return {}
        start: Settings = {}
        # Or a search's luck with the backbone's options would pass for an effect of the fusion.
        if trials > MIN_FUSED_TRIALS and (unfused := algorithm.unfused()) is not None:
            name, settings = unfused
            given = {key: settings[key] for key in entry.given if key in settings}
            alone = ModelEntry(name, name, given, entry.protocol)
            start = self._search(alone, trials - max(MIN_FUSED_TRIALS, trials // 2))
            entry.trials, entry.tuning_seconds = alone.trials, alone.tuning_seconds
            entry.cut_short = alone.cut_short
        started, first = entry.algorithm(start), entry.trials + 1
        assert isinstance(started, SingleScorerAlgorithm)
        # The learning rate stays open: it sets how fast the backbone outgrows the side.
        settled = entry.given.keys() | (start.keys() - {"lr"})
        ranges = [x for x in entry.protocol.ranges(started) if not x.points[0].keys() & settled]

        def attempt(point: Settings) -> _Scored:
            entry.trials += 1
            try:
                record = self._validate(entry, {**start, **point}, self.context.seed)
            except GraftrecError:
                if entry.trials == first:
                    raise
                return _Scored(-math.inf)  # A step too far, such as a rate that diverges.
            entry.tuning_seconds += record["seconds"]
            return _Scored(record["score"])

        best, _ = coordinate_search(ranges, attempt, lambda: entry.trials < trials, LEAST_GAIN)
        return {**start, **best}

    def _test(self, entry: ModelEntry, seed: int) -> Outcome:
        record: Record = {}
        if isinstance(algorithm := entry.algorithm(entry.chosen), SingleScorerAlgorithm):
            # Each seed finds its own epochs, so that the interval covers the luck of stopping.
            record = self._validate(entry, entry.chosen, seed)
        stopping, settings = record.get("settings", {}), algorithm.settings
        if "epochs" in stopping and "epochs" not in entry.given:
            limit = settings["epochs"] or MAX_EPOCHS
            if stopping["epochs"] + settings["patience"] > limit:
                entry.cut_short = f"the limit of {limit} epochs"
        if "picks" not in record:
            algorithm = entry.algorithm({**entry.chosen, **stopping})
            record = self._once(entry, "refit", algorithm, seed, self._list_length)
        return Outcome(record["picks"], seed, record["seconds"], record["nodes"], stopping)

    def _validate(self, entry: ModelEntry, options: Settings, seed: int) -> Record:
        k = None if entry.protocol.refits else self._list_length
        return self._once(entry, "validate", entry.algorithm(options), seed, k)

    def _once(
        self, entry: ModelEntry, step: str, algorithm: Algorithm, seed: int, k: int | None
    ) -> Record:
        """The record of the runner's method `step`, from the cache if it is there."""
        job = methodcaller(step, algorithm, seed, k)
        about: list[Any] = [self._fingerprint, entry.name, with_file_dates(algorithm.settings)]
        record = self.cache.once(
            [*about, step, seed, k, self.allowance.budget, self.context.device],
            lambda: job(self.runner) if self.cluster is None else self.cluster.call(job),
        )
        if record["cut_short"]:
            entry.cut_short = "the budget"
        return record

    @property
    def _list_length(self) -> int:
        return max(self.allowance.ks[-1], _SHORTEST_LISTS)

    @cached_property
    def _fingerprint(self) -> str:
        split = self.split
        return f"{fingerprint(split.known)} {fingerprint(split.test)} {split} {split.plan}"


@contextmanager
def _recording_failure(entry: ModelEntry, stage: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A user's own backbone may raise anything.
        reason = error if isinstance(error, GraftrecError) else repr(error)
        entry.errors.append(f"{stage}: {' '.join(str(reason).split())}")
        note(f"{entry.label} failed in {entry.errors[-1]}")
