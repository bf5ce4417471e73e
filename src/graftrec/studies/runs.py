"""One run of a comparison, here or on a worker of a cluster."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from graftrec.algorithm import Algorithm, FitCache, FitContext, SingleScorerAlgorithm
from graftrec.cache.disk import Record
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import Query, VectorScorer
from graftrec.studies.held_out import EvaluationSplit

SAMPLED_NODES = 500
"""Of each kind, kept for the study of over-smoothing."""
_TURN = threading.Lock()
"""A worker's threads share PyTorch's random state, so they train one at a time."""


@dataclass(frozen=True)
class Runner:
    held_out: EvaluationSplit
    device: str
    budget: float | None
    memo: FitCache = field(default_factory=FitCache)

    def tune(self, method: SingleScorerAlgorithm, seed: int) -> Record:
        def work(run: FitContext) -> Record:
            trial = method.tune(self.held_out.validation, run)
            return {"score": trial.score, "settings": dict(trial.settings)}

        return self._timed(work, seed)

    def test(self, algorithm: Algorithm, seed: int, k: int) -> Record:
        def work(run: FitContext) -> Record:
            started, data = time.perf_counter(), self.held_out.learned
            if isinstance(algorithm, SingleScorerAlgorithm):
                combiner = algorithm.combiner(data, run)
            else:
                combiner = algorithm.tune_and_fit(data, self.held_out.holdout, run).combiner
            seconds = time.perf_counter() - started
            picks = self.held_out.lists(combiner, k)
            return {"picks": picks, "seconds": seconds, "nodes": self._nodes(combiner)}

        return self._timed(work, seed)

    def _timed(self, work: Callable[[FitContext], Record], seed: int) -> Record:
        with _TURN:
            started, saved = time.monotonic(), self.memo.seconds_saved
            deadline = started + (self.budget or math.inf)
            record = work(FitContext(seed, self.device, deadline=deadline, memo=self.memo))
            record.setdefault("seconds", time.monotonic() - started)
            # A side that several models share is charged to each.
            record["seconds"] += self.memo.seconds_saved - saved
        return record

    def _nodes(self, combiner: Combiner) -> list[np.ndarray]:
        (scorer, *others), data = combiner.scorers, self.held_out.learned
        if others or type(scorer) is not VectorScorer:
            return []
        rng = np.random.default_rng(self.held_out.seed)
        size = min(SAMPLED_NODES, len(data.active_users), len(data.active_items))
        users, items = (rng.permutation(x)[:size] for x in (data.active_users, data.active_items))
        return [scorer.user_vectors(Query.of(data, users)), scorer.items[items]]
