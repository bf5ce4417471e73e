"""A saved model as the side."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.messages import GraftrecError
from graftrec.model.recommender import Recommender, load
from graftrec.nn.graph import Graph
from graftrec.nn.network import Train, Vectors
from graftrec.nn.sides.side import Side, completed
from graftrec.options import FileName, Options
from graftrec.scoring import ItemFilter, Query, VectorScorer
from graftrec.scoring.topk import NO_ITEM
from graftrec.util.sparse import normalised

LISTED = 100


class SavedSide(Side):
    """A network's own vectors; for any other model, a truncated SVD of its users' lists."""

    class Config(Options):
        side_model: FileName | None = None
        """The model file."""

    @cached_property
    def model(self) -> Recommender:
        if self.config.side_model is None:
            raise GraftrecError("side=saved needs a model. Name its file: --set side_model=FILE.")
        return load(self.config.side_model)

    def check(self, data: Dataset) -> None:
        theirs = self.model.data
        if not (
            data.items.ids[data.active_items].isin(theirs.items.ids[theirs.active_items])
        ).any():
            raise GraftrecError(
                f"{self.config.side_model} has learned none of these items. "
                "Write their ids as they were written for it."
            )

    def has_seen(self, rows: Dataset) -> bool:
        theirs, events = self.model.data, rows.events
        users = theirs.users.find(rows.users.ids)[events.user]
        items = theirs.items.find(rows.items.ids)[events.item]
        known = (users != UNKNOWN) & (items != UNKNOWN)
        return bool(known.any() and theirs.seen[users[known], items[known]].any())

    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        theirs, (scorer, *others) = self.model.data, self.model.combiner.scorers
        query = Query.from_dataset(theirs, theirs.active_users)
        if type(scorer) is VectorScorer and not others:
            users, items = scorer.user_vectors(query), scorer.items[theirs.active_items]
        else:
            users, items = self._of_lists(query, width)
        return completed(
            graph.data,
            (theirs.users.ids[theirs.active_users], users),
            (theirs.items.ids[theirs.active_items], items),
        )

    def _of_lists(self, query: Query, width: int) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.utils.extmath import randomized_svd  # It would add a second to every fit.

        picks = self.model.combiner.rank(query, ItemFilter(query.history), LISTED).items
        user, place = np.nonzero(picks != NO_ITEM)
        listed = sp.csr_array(
            (1 / np.log2(place + 2), (user, picks[user, place])), query.history.shape
        )
        wanted = normalised((listed + query.history.sign())[:, self.model.data.active_items])
        users, strengths, items = randomized_svd(wanted, min(width, *wanted.shape), random_state=0)
        return users * strengths, items.T * strengths
