"""What closed-form methods share: choosing options by climbing a grid."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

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

    def tune(self, validation: Validation, run: Run) -> Trial:
        """From the defaults, step along each option in turn for as long as the score rises."""
        grid = {
            key: row for key, row in self.grid.items() if key not in self.config.model_fields_set
        }
        with run.reporter.bar("trying options", total=None) as advance:

            @cache
            def score(*values: Any) -> float:
                settings = dict(zip(grid, values, strict=True))
                method = type(self)(self.settings | settings)
                result = validation.of_scorer(method.fit(validation.train, run))
                advance(f"{settings}: NDCG@10 {result:.4f}")
                return result

            best = {key: self.settings[key] for key in grid}
            for key, row in grid.items():
                at = row.index(best[key])
                for onwards in (row[at + 1 :], row[:at][::-1]):
                    for value in onwards:
                        if score(*(best | {key: value}).values()) <= score(*best.values()):
                            break
                        best[key] = value
                    if best[key] != row[at]:
                        break
            return Trial(best, score(*best.values()))


def tie_breaker(data: Dataset) -> np.ndarray:
    """Among items that a history says nothing about, the popular ones come first."""
    return data.popularity * np.float32(1e-6)
