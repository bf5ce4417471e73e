"""ItemCF (Sarwar et al., 2001; in top-N form, Deshpande and Karypis, 2004)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveInt

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm, tie_breaker
from graftrec.classic.similarity import nearest_rows
from graftrec.data.dataset import Dataset
from graftrec.options import Options
from graftrec.scoring import LinearScorer


class ItemCF(ClosedForm):
    """Sum of an item's cosine similarities to the items of the history."""

    class Config(Options):
        neighbours: PositiveInt = 100
        """How many of its most similar items can speak for an item."""
        shrink: NonNegativeFloat = 0
        """Added to the cosine's denominator, to distrust similarities from few users."""

    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "neighbours": (10, 30, 100, 300, 1000),
        "shrink": (0, 10, 30, 100),
    }

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        fans = data.liked.T.tocsr()
        nearest = nearest_rows(fans, self.config.neighbours, shrink=self.config.shrink)
        return LinearScorer([nearest.T.tocsr()], tie_breaker(data))
