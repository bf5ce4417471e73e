"""The base class of methods that are fitted directly, and the two that only count."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from graftrec.algorithm import FitContext, Settings, SingleScorerAlgorithm, Trial
from graftrec.data.dataset import Dataset
from graftrec.evaluation.search import ParamRange, coordinate_search
from graftrec.evaluation.validation import Validation
from graftrec.options import Options
from graftrec.scoring import GoalTrendScorer, PopularityScorer, TrendScorer


class ClosedForm(SingleScorerAlgorithm):
    """A model that is fitted without the training loop. A subclass need only write `fit`."""

    Config: ClassVar[type[Options]] = Options
    """Its options, which `self.config` holds."""
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """Values to try for each option that the user leaves open."""

    def __init__(self, settings: Settings) -> None:
        self.config: Any = self.Config.pick(settings)

    @property
    def parts(self) -> list[Options]:
        return [self.config]

    @property
    def axes(self) -> list[ParamRange]:
        free = (key for key in self.grid if key not in self.config.model_fields_set)
        return [ParamRange.around(key, self.settings[key], self.grid[key]) for key in free]

    def with_settings(self, settings: Settings) -> Self:
        return type(self)({**self.settings, **settings})

    def tune(self, validation: Validation, run: FitContext) -> Trial:
        each_takes = 0.0
        with run.reporter.bar("trying options", total=None) as advance:

            def attempt(settings: Settings) -> Trial:
                nonlocal each_takes
                before = run.seconds_left
                fit = cache(partial(self.with_settings(settings).fit, validation.train, run))
                score = run.checkpoints.once(
                    [type(self).__name__, self.settings, dict(settings)],
                    lambda: validation.of_scorer(fit()),
                    lambda score: {"score": score},
                    itemgetter("score"),
                )
                advance(f"{settings}: NDCG@10 {score:.4f}")
                each_takes = before - run.seconds_left if math.isfinite(before) else 0
                return Trial(settings, score, fit)

            return coordinate_search(self.axes, attempt, lambda: run.seconds_left >= each_takes)[1]


class Popular(ClosedForm):
    """The items that most users liked, for everyone."""

    def fit(self, data: Dataset, run: FitContext) -> PopularityScorer:
        return PopularityScorer(data.popularity_with_guests)


class Trend(ClosedForm):
    """The items that most users liked recently, for everyone."""

    class Config(Options):
        half_life: PositiveFloat = 0.05
        """A like's weight halves once this share of all likes has come since."""

    def fit(self, data: Dataset, run: FitContext) -> TrendScorer:
        return TrendScorer.from_dataset(data, self.config.half_life, not data.events.has_clock)


class GoalTrend(Trend):
    """The items that most users recently had the goal's event with, for everyone."""

    def fit(self, data: Dataset, run: FitContext) -> GoalTrendScorer:
        return GoalTrendScorer.from_dataset(data, self.config.half_life)


def tie_breaker(data: Dataset) -> np.ndarray:
    """Among items that a history says nothing about, the popular ones come first."""
    return data.popularity_with_guests * np.float32(1e-6)
