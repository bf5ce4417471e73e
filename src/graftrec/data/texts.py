"""Raw text, for the sides that read more than tokens. It is never saved in a model."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.events import Events
from graftrec.util.sparse import mean_rows

ITEM_TEXT, REVIEWS = "text", "reviews"
"""The names of the item embeddings that an encoder makes."""

_EVENT = ["user", "item", "time"]


@dataclass(frozen=True)
class Texts:
    """The reviews of a dataset's events and the descriptions of its items."""

    reviews: pd.DataFrame | None = None
    """The user, item, time and text of each event that has some, in order of time."""
    descriptions: pd.Index | None = None
    """One for each item."""
    encoded: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    """By pretrained encoder and text. Splits share it: such a vector owes nothing to other rows."""
    review_vectors: np.ndarray | None = None
    """With an encoder, an embedding of each distinct review. `reviews["vector"]` has its row."""

    def mean_reviews(self, items: int) -> dict[str, np.ndarray]:
        """Each item's mean embedding of its reviews, under its name, if they were encoded."""
        if self.reviews is None or self.review_vectors is None:
            return {}
        entries = np.ones(len(self.reviews)), (self.reviews["item"], self.reviews["vector"])
        counts = sp.csr_array(entries, (items, len(self.review_vectors)))
        return {REVIEWS: mean_rows(counts) @ self.review_vectors}

    def within(self, before: Events, after: Events) -> "Texts":
        """These texts without the reviews of the events that `before` has and `after` lacks."""
        if self.reviews is None:
            return self
        gone = before - after
        held = pd.DataFrame({name: getattr(gone, name) for name in _EVENT})
        return replace(self, reviews=self.reviews.merge(held, "left_anti", _EVENT))

    def subset(self, users: np.ndarray | None, items: np.ndarray | None) -> "Texts":
        """The texts of these users and items, which are renumbered in order. None keeps all."""
        reviews, descriptions = self.reviews, self.descriptions
        for role, kept in ("user", users), ("item", items):
            if reviews is not None and kept is not None:
                numbers = pd.Index(kept).get_indexer(reviews[role])
                reviews = reviews.assign(**{role: numbers})[numbers >= 0]
        if descriptions is not None and items is not None:
            descriptions = descriptions[items]
        return replace(self, reviews=reviews, descriptions=descriptions)
