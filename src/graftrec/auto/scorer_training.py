"""Fitting a blend's scorers within the time and memory that there is."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graftrec.algorithm import FitContext, SingleScorerAlgorithm
from graftrec.auto.scorers import DEFAULT_SCORERS
from graftrec.classic.balanced_ease import BalancedEase
from graftrec.classic.ridge import embed_cold_items
from graftrec.data.dataset import Dataset
from graftrec.evaluation.validation import Validation
from graftrec.model.file.format import pack_scorer, unpack_scorer
from graftrec.scoring import Scorer, VectorScorer

MAX_TUNED_SIDE = 4_500
"""A larger EASE keeps its default penalty: the optimum is flat, and a trial costs the cube."""
SMALLEST_EASE = 500
MAX_NETWORK_LIKES = 5_000_000
"""Beyond this the network learns from a sample of the users. The blend keeps only its items."""
_FLOPS = 8e10
_BYTES_A_LIKE, _BYTES_A_NODE = 150, 8_000
"""A generous bound on what any scorer but EASE takes while it is fitted."""


@dataclass
class ScorerTrainer:
    """Its methods carry the options that were chosen, from the rehearsal to the final fit."""

    ease: BalancedEase
    network: SingleScorerAlgorithm
    memory: float
    """In bytes."""
    left_out: dict[str, str] = field(default_factory=dict)

    def fit_within_budget(
        self, names: list[str], data: Dataset, run: FitContext, validation: Validation | None = None
    ) -> dict[str, Scorer]:
        """Fit those that there is room and time for, tuning them if there is a validation."""
        scorers = {}
        for name in names:
            try:
                if not (obstacle := self._skip_reason(name, data, run)):
                    scorers[name] = self.fit(name, data, run, validation)
                    continue
            except MemoryError:
                obstacle = "it would not fit in memory"
            self.left_out[name] = obstacle
        return scorers

    def fit(
        self, name: str, data: Dataset, run: FitContext, validation: Validation | None = None
    ) -> Scorer:
        started = time.perf_counter()
        if name == "network":
            data = _sampled(data, run.seed, validation)
            return _by_history(self._fit_network(data, run, validation), data)
        if (fit := DEFAULT_SCORERS[name].fit) is not None:
            work: Callable[[], Scorer] = partial(fit, data, np.random.default_rng(run.seed))
        elif validation is not None and self.ease.side(data) <= MAX_TUNED_SIDE:
            trial = self.ease.tune(validation, run.within(0.3))
            self.ease, work = self.ease.with_settings(trial.settings), trial.scorer
        else:
            work = partial(self.ease.fit, data, run)
        about = [name, len(data.events), self.ease.settings]
        scorer = run.checkpoints.once(about, work, pack_scorer, unpack_scorer)
        if (seconds := time.perf_counter() - started) >= 0.5:
            run.reporter.say(f"  {name}: {seconds:.1f} s")
        return scorer

    def _fit_network(self, data: Dataset, run: FitContext, validation: Validation | None) -> Scorer:
        if validation is None:
            return self.network.fit(data, run)
        trial = self.network.tune(validation.learning_from(data), run)
        self.network = self.network.with_settings(trial.settings)
        return trial.scorer()

    def _skip_reason(self, name: str, data: Dataset, run: FitContext) -> str | None:
        spec = DEFAULT_SCORERS[name]
        if name == "ease":
            return self._shrink_ease(data, run)
        if not (seconds := spec.seconds(data)):
            return None
        nodes = len(data.active_users) + len(data.active_items)
        size = _BYTES_A_LIKE * data.liked.nnz + _BYTES_A_NODE * nodes
        if max(size, self.network.memory(data) if name == "network" else 0) > self.memory:
            return "it would not fit in memory"
        return "the budget leaves no time for it" if seconds > run.seconds_left else None

    def _shrink_ease(self, data: Dataset, run: FitContext) -> str | None:
        """Model fewer items, if that is what it takes."""
        spare = max(0, 0.5 * run.seconds_left - DEFAULT_SCORERS["walk"].seconds(data))
        by_time, by_memory = (spare * _FLOPS) ** (1 / 3), (self.memory / 8) ** (1 / 2)
        if (most := min(by_time, by_memory)) >= self.ease.side(data):
            return None
        if most < SMALLEST_EASE:
            no_time = by_time < by_memory
            return "the budget leaves no time for it" if no_time else "it would not fit in memory"
        self.ease = self.ease.with_settings({"ease_items": int(most)})
        run.reporter.say(f"  ease: limited to the {int(most):,} most popular items")
        return None


def _sampled(data: Dataset, seed: int, validation: Validation | None) -> Dataset:
    if data.liked.nnz <= MAX_NETWORK_LIKES:
        return data
    kept = np.random.default_rng(seed).random(len(data.users)) < MAX_NETWORK_LIKES / data.liked.nnz
    kept[[] if validation is None else validation.users] = True
    return data.with_events(data.events[kept[data.events.user]])


def _by_history(scorer: Scorer, data: Dataset) -> VectorScorer:
    """With no trained user vectors, a stranger with the same history is served as well.

    New items are placed by their features, whether or not the network read them.
    """
    assert isinstance(scorer, VectorScorer)
    scorer = replace(scorer, personal=scorer.personal[:0], from_user_features=None)
    if scorer.reads_item_features:
        return scorer
    active = data.active_items
    items, from_features = embed_cold_items(
        data.item_features, len(data.items), active, scorer.items[active]
    )
    return replace(scorer, items=items, from_item_features=from_features)
