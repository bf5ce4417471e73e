"""Fitting a blend's scorers within the time and memory that there is."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graftrec.algorithm import FitContext, SingleScorerAlgorithm
from graftrec.auto.defaults import Purpose
from graftrec.auto.scorers import DEFAULT_SCORERS, ScorerSpec
from graftrec.auto.tasks import RankingTask
from graftrec.classic import ClosedForm
from graftrec.classic.ease import BalancedEase
from graftrec.classic.ridge import embed_cold_items
from graftrec.data.dataset import Dataset
from graftrec.evaluation.holdout import MIN_USERS
from graftrec.evaluation.metrics import hits
from graftrec.evaluation.splits import last_split
from graftrec.evaluation.validation import MAX_USERS, K, Validation
from graftrec.model.file.combiner import pack_scorer, unpack_scorer
from graftrec.ranking.combiner import Single
from graftrec.scoring import ItemFilter, LinearScorer, Query, Scorer, SubsetScorer, VectorScorer
from graftrec.scoring.scores import EXACT_ITEMS

NO_TIME, NO_MEMORY = "the budget leaves no time for it", "it would not fit in memory"
MAX_TUNED_OPERATIONS = 3e10
"""A larger EASE keeps its default penalty: the optimum is flat, and each trial is a whole fit."""
FEWEST_FOR_SEQUENCES = 20_000
"""Likes, set by hand. A transformer has too little to learn from in fewer."""
ORDER_OVER_SET = {True: 0.9, False: 2.0}
"""A sequence model is trained if the last items alone predict the next at least this many times as
well as the whole history does as a set. The key says whether every list is for the next item."""
SEQUENCE_WORK = {True: (30, 14e6), False: (10, 6e6)}
"""The most epochs of a sequence model, and events over all its epochs, by whether every list is for
the next item. Its gain on validation rows of MovieLens 1M is small after 14 epochs."""
SIMULTANEOUS = 0.8
"""A log is one of baskets if this share of its events have the time of the one before."""
SMALLEST_EASE = 500
"""Items. Rather than shrink EASE below this to fit in memory, it is left out."""
_OPERATIONS_A_SECOND = 8e10
"""Roughly the rate of dense arithmetic on two cores, for a budget."""
_BYTES_A_LIKE, _BYTES_A_USER = 150, 4_000
"""A generous bound on what a scorer takes while it is fitted, beside its own estimate."""


@dataclass
class ScorerTrainer:
    """Fits scorers, and carries the options that validation chose over to the final fit."""

    specs: dict[str, ScorerSpec]
    algorithms: dict[str, SingleScorerAlgorithm]
    memory: float
    """In bytes."""
    asked: Collection[str] = ()
    """The scorers that the user named, which are fitted even if they seem not worth their time."""
    left_out: dict[str, str] = field(default_factory=dict)
    validated: dict[str, Scorer] = field(default_factory=dict)
    """Sequence models as validation left them. Their final fit goes on from there."""

    def fit_within_budget(
        self,
        names: list[str],
        data: Dataset,
        run: FitContext,
        purpose: Purpose,
        validation: Validation | None = None,
        next_item: RankingTask | None = None,
    ) -> dict[str, Scorer]:
        """Fit those that there is room and time for, tuning them if there is a validation.

        `next_item` shows whether a sequence model is worth its time.
        """
        scorers: dict[str, Scorer] = {}
        for name in names:
            own, reason = validation, self._skip_reason(name, data, run)
            if is_sequential := self.algorithms[name].predicts_next_item:
                own = validation and _for_next_item(validation, run.seed)
                self._limit_epochs(name, data, purpose)
                if reason is None and name not in self.asked:
                    reason = _not_worth_it(scorers, data, purpose, next_item)
            try:
                if reason is None:
                    scorers[name] = self.fit(name, data if own is None else own.train, run, own)
                    self.validated |= {name: scorers[name]} if is_sequential and own else {}
                    continue
            except MemoryError:
                reason = NO_MEMORY
            self.left_out[name] = reason
        return scorers

    def fit(
        self, name: str, data: Dataset, run: FitContext, validation: Validation | None = None
    ) -> Scorer:
        spec, started, catalogue = self.specs[name], time.perf_counter(), len(data.items)
        items = np.arange(catalogue)
        if is_subset := spec.max_items is not None and catalogue > spec.max_items:
            data = data.with_only_items(items := data.most_popular(spec.max_items or 0))
            validation = validation and validation.with_only_items(items, data)
        if spec.max_likes is not None and data.liked.nnz > spec.max_likes:
            data = _sampled(data, spec.max_likes / data.liked.nnz, run.seed, validation)
            validation = validation and validation.learning_from(data)
        if isinstance(earlier := self.validated.get(name), SubsetScorer):
            scorer = self.algorithms[name].refine(data, run, earlier.inner, earlier.numbers[items])
        elif earlier is not None:
            scorer = self.algorithms[name].refine(data, run, earlier, items)
        else:
            scorer = _for_blend(self._tuned_and_fitted(name, data, run, validation), data)
        if (seconds := time.perf_counter() - started) >= 0.5 and isinstance(
            self.algorithms[name], ClosedForm
        ):
            run.reporter.say(f"  {name}: {seconds:.1f} s")
        if is_subset and catalogue > EXACT_ITEMS and isinstance(scorer, VectorScorer):
            scorer = scorer.with_index(catalogue)
        return SubsetScorer(scorer, items, catalogue) if is_subset else scorer

    def _limit_epochs(self, name: str, data: Dataset, purpose: Purpose) -> None:
        if self.algorithms[name].settings.get("epochs", 0) is None:
            most, events = SEQUENCE_WORK[purpose.next_item]
            epochs = int(np.clip(events / len(data.events), 4, most))
            self.algorithms[name] = self.algorithms[name].with_settings({"epochs": epochs})

    def _tuned_and_fitted(
        self, name: str, data: Dataset, run: FitContext, validation: Validation | None
    ) -> Scorer:
        algorithm = self.algorithms[name]
        is_direct, work = isinstance(algorithm, ClosedForm), partial(algorithm.fit, data, run)
        is_slow = (
            isinstance(algorithm, BalancedEase)
            and algorithm.operations(data) > MAX_TUNED_OPERATIONS
        )
        if validation is not None and not is_slow and (algorithm.axes or not is_direct):
            trial = algorithm.tune(validation, run.within(0.3) if is_direct else run)
            self.algorithms[name] = algorithm = algorithm.with_settings(trial.settings)
            work = partial(trial.scorer)
        if not is_direct:  # The training loop keeps checkpoints of its own.
            return work()
        about = [name, len(data.events), algorithm.settings]
        return run.checkpoints.once(about, work, pack_scorer, unpack_scorer)

    def _skip_reason(self, name: str, data: Dataset, run: FitContext) -> str | None:
        if isinstance(algorithm := self.algorithms[name], BalancedEase):
            return self._shrink_ease(name, algorithm, data, run)
        if not (seconds := self.specs[name].seconds(data)):
            return None
        size = _BYTES_A_LIKE * data.liked.nnz + _BYTES_A_USER * len(data.active_users)
        if max(size, algorithm.memory(data)) > self.memory:
            return NO_MEMORY
        return NO_TIME if seconds > run.seconds_left else None

    def _skip_reason_of_ease(
        self, ease: BalancedEase, data: Dataset, run: FitContext
    ) -> str | None:
        spare = max(0, 0.5 * run.seconds_left - DEFAULT_SCORERS["walk"].seconds(data))
        if ease.memory(data) > self.memory:
            return NO_MEMORY
        return NO_TIME if ease.operations(data) > spare * _OPERATIONS_A_SECOND else None

    def _shrink_ease(
        self, name: str, ease: BalancedEase, data: Dataset, run: FitContext
    ) -> str | None:
        """Model fewer items, if that is what it takes."""
        items = whole = min(ease.config.ease_items, len(data.active_items))
        while reason := self._skip_reason_of_ease(ease, data, run):
            if (items := int(0.8 * items)) < SMALLEST_EASE:
                return reason
            ease = ease.with_settings({"ease_items": items})
        if items < whole:
            self.algorithms[name] = ease
            run.reporter.say(f"  {name}: limited to the {items:,} most popular items")
        return None


def _for_next_item(validation: Validation, seed: int) -> Validation | None:
    """A sequence model is stopped by the next item, even where the rankers learn something else."""
    rng, split = np.random.default_rng(seed), validation.split
    if not split.is_last:
        train = validation.train
        split = last_split(train, rng.permutation(train.active_users)[:MAX_USERS])
    return Validation(split, rng) if len(split.users) >= MIN_USERS else None


def _not_worth_it(
    scorers: dict[str, Scorer], data: Dataset, purpose: Purpose, task: RankingTask | None
) -> str | None:
    """Why a sequence model is unlikely to repay its training, judged by the cheap scorers."""
    if task is None:
        return "it needs validation"
    if data.liked.nnz < FEWEST_FOR_SEQUENCES:
        return "there are too few events for it"
    if not purpose.next_item and data.rules.goal is not None:
        return "it predicts the next event, and not the goal"
    if not purpose.next_item and _is_mostly_simultaneous(task.query):
        return "most events come in baskets, and so have no order"
    if not {"transitions", "walk"} <= scorers.keys():
        return None
    some = slice(MAX_USERS)
    query, relevant = task.query[some], task.relevant("warm")[some]

    def hit_count(name: str, view: Query) -> int:
        listed = (
            Single([scorers[name]], data.popularity_with_guests)
            .rank(view, ItemFilter(query.history), K)
            .items
        )
        return int(hits(listed, relevant).sum())

    by_order, as_set = (
        hit_count("transitions", query.faded(1, True, 0.01)),
        hit_count("walk", query),
    )
    is_worth_it = by_order > ORDER_OVER_SET[purpose.next_item] * as_set
    return None if is_worth_it else "the order of events says too little"


def _is_mostly_simultaneous(query: Query) -> bool:
    sequence = query[:MAX_USERS].sequence
    gaps = np.diff(sequence.times)[np.diff(sequence.owners) == 0]
    return bool(np.count_nonzero(gaps == 0) > SIMULTANEOUS * len(gaps))


def _sampled(data: Dataset, share: float, seed: int, validation: Validation | None) -> Dataset:
    kept = np.random.default_rng(seed).random(len(data.users)) < share
    kept[[] if validation is None else validation.users] = True
    return data.with_events(data.events[kept[data.events.user]])


def _for_blend(scorer: Scorer, data: Dataset) -> Scorer:
    """Without what the blend's other scorers do better: breaking ties, and serving by attributes.

    With no trained user vectors, a stranger with the same history is served as well. Cold items
    are embedded from their features, whether or not the model read those.
    """
    if isinstance(scorer, LinearScorer):
        return replace(scorer, prior=None).for_histories(data.liked)
    if not isinstance(scorer, VectorScorer):
        return scorer
    scorer = replace(scorer, personal=scorer.personal[:0], from_user_features=None)
    if scorer.reads_item_features or data.item_features is None:
        return scorer
    active = data.active_items
    items, weights = embed_cold_items(
        data.item_features, len(data.items), active, scorer.items[active]
    )
    index = scorer.index and scorer.index.with_vectors(items, np.flatnonzero(data.popularity == 0))
    return replace(scorer, items=items, from_item_features=weights, index=index)
