"""The column of the item table that sorts items into categories."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.features import CATEGORY_WORDS
from graftrec.data.names import plain
from graftrec.messages import GraftrecError, examples, quote


@dataclass(frozen=True)
class Categories:
    """The categories of one feature column, and the items in each."""

    column: str
    names: np.ndarray
    members: sp.csr_array
    """Items x categories, of ones."""

    @classmethod
    def from_dataset(cls, data: Dataset, column: str | None, who: str) -> "Categories":
        """By `column`, else by a usual name, else the first usable. An error names `who` asked."""
        features = data.item_features
        usable = [
            cls(encoder.name, np.array(encoder.tokens[1:]), block)
            for encoder, block in (
                zip(features.encoders, features.blocks(), strict=True) if features else ()
            )
            if encoder.kind in ("category", "list") and len(encoder.tokens) > 2
        ]
        if not usable:
            raise GraftrecError(
                f"{who} needs item categories, and there are none.\n"
                "  Fit with an item table that has a column of them."
            )
        chosen = [x for x in usable if plain(x.column) == plain(column)] if column else usable
        if not chosen:
            names = examples([each.column for each in usable], 20)
            raise GraftrecError(f"{who} cannot go by {quote(column)}. Choose from: {names}.")
        usual = [x for word in CATEGORY_WORDS for x in chosen if word in plain(x.column)]
        return (usual + chosen)[0]
