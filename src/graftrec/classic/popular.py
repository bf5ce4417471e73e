"""The reference that every model should beat."""

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.data.dataset import Dataset
from graftrec.scoring import PopularityScorer


class Popular(ClosedForm):
    """The items that most users liked, for everyone."""

    def fit(self, data: Dataset, run: FitContext) -> PopularityScorer:
        return PopularityScorer(data.demand)
