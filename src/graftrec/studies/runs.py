"""One training run of a comparison, here or on a worker of a cluster."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from graftrec.algorithm import Algorithm, FitCache, FitContext, SingleScorerAlgorithm
from graftrec.cache.disk import Record
from graftrec.data.dataset import Dataset
from graftrec.evaluation.metrics import measure
from graftrec.evaluation.validation import K
from graftrec.ranking.combiner import Combiner, Single
from graftrec.scoring import Query, VectorScorer
from graftrec.studies.held_out import EvaluationSplit
from graftrec.util.progress import Reporter

SAMPLED_NODES = 500
"""How many users' and items' embeddings a run keeps, for the study of over-smoothing."""
TIGHT_BUDGET = 0.7
"""Past this share of its budget, a run skips optional steps without saying so."""
_TURN = threading.Lock()
"""A worker's threads share PyTorch's random state, so they train one at a time."""


class _BudgetWatch(Reporter):
    """Shows nothing, and notices when a run reports that the budget stopped a step."""

    def __init__(self) -> None:
        super().__init__(quiet=True)
        self.was_cut_short = False

    def say(self, text: str) -> None:
        self.was_cut_short |= "budget" in text


@dataclass(frozen=True)
class Runner:
    """Trains on one split. Each method returns a record that a `DiskCache` can keep."""

    split: EvaluationSplit
    device: str
    budget: float | None
    memo: FitCache = field(default_factory=FitCache)

    def validate(self, algorithm: SingleScorerAlgorithm, seed: int, k: int | None) -> Record:
        """Train on the training events, and score on the validation events.

        Given `k`, the record also has that same model's test lists. No choice depends on them.
        """

        def work(run: FitContext) -> Record:
            validation, cold = self.split.validation, self.split.cold_validation
            trial, train = algorithm.tune(validation, run), validation.split.train
            record = {"score": trial.score, "settings": dict(trial.settings)}
            if cold is None and k is None:
                return record
            combiner = Single([trial.scorer()], train.popularity_with_guests)
            if cold is not None:
                figures = measure(cold.lists(combiner, K), cold.relevant, [K], len(train.items))
                record["score"] = figures[f"ndcg@{K}"]
            return record if k is None else record | self._lists(combiner, train, k)

        return self._timed(work, seed)

    def refit(self, algorithm: Algorithm, seed: int, k: int) -> Record:
        """Fit on the training and validation events, and make the test lists."""

        def work(run: FitContext) -> Record:
            started, data = time.perf_counter(), self.split.known
            if isinstance(algorithm, SingleScorerAlgorithm):
                combiner = algorithm.combiner(data, run)
            else:
                result = algorithm.tune_and_fit(data, self.split.holdout, run)
                combiner = result.combiner
                for reason in result.left_out.values():
                    run.reporter.say(reason)
            return {"seconds": time.perf_counter() - started} | self._lists(combiner, data, k)

        return self._timed(work, seed)

    def _timed(self, work: Callable[[FitContext], Record], seed: int) -> Record:
        with _TURN:
            started, saved = time.monotonic(), self.memo.seconds_saved
            budget, watch = self.budget or math.inf, _BudgetWatch()
            record = work(FitContext(seed, self.device, watch, started + budget, self.memo))
            seconds = record.get("seconds", time.monotonic() - started)
            return record | {
                # A side that several models share is charged to each.
                "seconds": seconds + self.memo.seconds_saved - saved,
                "cut_short": watch.was_cut_short or seconds > TIGHT_BUDGET * budget,
            }

    def _lists(self, combiner: Combiner, data: Dataset, k: int) -> Record:
        """The test lists of a model that was fitted on `data`, and a sample of its embeddings."""
        (scorer, *others), nodes = combiner.scorers, []
        if not others and type(scorer) is VectorScorer:
            rng, active = np.random.default_rng(0), (data.active_users, data.active_items)
            users, items = (
                rng.permutation(x)[: min(SAMPLED_NODES, *map(len, active))] for x in active
            )
            nodes = [scorer.user_vectors(Query.from_dataset(data, users)), scorer.items[items]]
        return {"picks": self.split.lists(combiner, k, data), "nodes": nodes}
