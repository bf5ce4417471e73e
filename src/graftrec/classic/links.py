"""Methods that follow links between items or between users, and need no training."""

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.data.dataset import Dataset
from graftrec.scoring import ItemLinkScorer, UserLinkScorer


class ItemLinks(ClosedForm):
    """The items that are one or two links away from those of the history."""

    uses = frozenset({"item link"})

    def fit(self, data: Dataset, run: FitContext) -> ItemLinkScorer:
        return ItemLinkScorer([]).with_events(data)


class UserLinks(ClosedForm):
    """What the users who are up to three links away like."""

    uses = frozenset({"user link"})

    def fit(self, data: Dataset, run: FitContext) -> UserLinkScorer:
        return UserLinkScorer.from_dataset(data)
