"""What closed-form methods share: choosing options by climbing a grid."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.evaluation.validation import Validation
from graftrec.method import Method, Run, Settings, Trial
from graftrec.options import Options


class ClosedForm(Method):
    Config: ClassVar[type[Options]] = Options
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """Ordered values to try for each option that the user leaves open, its default among them."""

    def __init__(self, settings: Settings) -> None:
        self.config: Any = self.Config.pick(settings)

    @property
    def parts(self) -> list[Options]:
        return [self.config]

    def with_settings(self, settings: Settings) -> Self:
        return type(self)({**self.settings, **settings})

    def tune(self, validation: Validation, run: Run) -> Trial:
        """From the defaults, step along each option in turn for as long as the score rises."""
        grid = {
            key: row for key, row in self.grid.items() if key not in self.config.model_fields_set
        }
        with run.reporter.bar("trying options", total=None) as advance:

            def attempt(settings: Settings) -> Trial:
                scorer = self.with_settings(settings).fit(validation.train, run)
                score = validation.of_scorer(scorer)
                advance(f"{settings}: NDCG@10 {score:.4f}")
                return Trial(settings, score, lambda: scorer)

            before = run.seconds_left
            best = attempt({key: self.settings[key] for key in grid})
            each_takes = before - run.seconds_left if math.isfinite(before) else 0
            for key, row in grid.items():
                at = row.index(best.settings[key])
                for onwards in (row[at + 1 :], row[:at][::-1]):
                    for value in onwards:
                        if run.seconds_left < each_takes:
                            return best
                        better = max(best, attempt({**best.settings, key: value}), key=_score)
                        if better is best:
                            break
                        best = better
                    if best.settings[key] != row[at]:
                        break
            return best


def _score(trial: Trial) -> float:
    return trial.score


def tie_breaker(data: Dataset) -> np.ndarray:
    """Among items that a history says nothing about, the popular ones come first."""
    return data.popularity * np.float32(1e-6)
