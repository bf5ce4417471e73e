"""GraphTransfer's review scenario, by NARRE (Chen et al., 2018)."""

from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.neighbours import Neighbours, Partners, at_most, torch_rng
from graftrec.nn.sides.towers import TowerNetwork, TowerSide
from graftrec.nn.text_encoders import (
    Convolution,
    Projection,
    need_sentence_encoders,
    sentence_vectors,
)
from graftrec.options import Width

MAX_REVIEWS = 50
"""Of one user or item, or the 90th percentile if that is less."""


class ReviewSide(TowerSide):
    """Each user and item attends over its reviews, and adds the result to an id vector."""

    # No softmax: its batches hold all of a user's pairs, so all of their reviews would be hidden.
    class Config(TowerSide.Config):
        encoder: str = "narre"
        """NARRE's convolution, or a pretrained sentence-transformers model's name or folder."""
        side_loss: Literal["squared", "ratings"] = "squared"
        """The towers' loss: the squared error from 1 for a like and 0 for a sampled pair, or,
        where events have ratings, from those, as in Eq. 15."""
        side_dim: Width = 32
        """Width of the word vectors, of a review's vector, and of the attention."""

    uses = frozenset({"review"})

    def check(self, data: Dataset) -> None:
        if data.texts.reviews is None or data.texts.reviews.empty:
            raise GraftrecError(
                "side=reviews learns from the text of events, and there is none.\n"
                "  Name its column with --text-col, or choose another side."
            )
        if self.config.encoder != "narre":
            need_sentence_encoders()

    def towers(self, graph: Graph, width: int) -> TowerNetwork:
        self.check(graph.data)  # The few reviews of a small log may all be held out.
        return NARRE(self.config, graph, width)


class NARRE(TowerNetwork):
    """An encoder of reviews, and a tower each for users and items that attends over them."""

    def __init__(self, config: ReviewSide.Config, graph: Graph, width: int) -> None:
        super().__init__(config, graph)
        data = graph.data
        assert data.texts.reviews is not None
        reviews = data.texts.reviews.drop_duplicates(["user", "item"], keep="last")
        dim, texts = config.side_dim, reviews["text"]
        # Half of the filters are the users' tower's, and half the items'.
        self.read = (
            Convolution(texts, dim, 2 * dim)
            if config.encoder == "narre"
            else Projection(sentence_vectors(config.encoder, list(texts), data.texts), 2 * dim)
        )
        self.users = Tower(reviews["user"], reviews["item"], data.shape, dim, width, of_users=True)
        self.items = Tower(
            reviews["item"], reviews["user"], data.shape[::-1], dim, width, of_users=False
        )

    def forward(self, batch: Batch | None = None) -> tuple[Tensor, Tensor]:
        for_users, for_items = self.read().chunk(2, dim=1)
        return self.users(for_users, batch), self.items(for_items, batch)

    def for_batch(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self(batch)


class Tower(nn.Module):
    """own + W sum_l a_l o_l + b, with a = softmax(h . ReLU(W1 o_l + W2 id_l + b1))."""

    others: Tensor

    def __init__(
        self,
        owners: pd.Series,
        others: pd.Series,
        shape: tuple[int, int],
        dim: int,
        width: int,
        *,
        of_users: bool,
    ) -> None:
        super().__init__()
        numbered = sp.csr_array((np.arange(1, len(owners) + 1), (owners, others)), shape)
        most = min(MAX_REVIEWS, np.quantile(owners.value_counts(), 0.9, method="higher"))
        kept = at_most(numbered, int(most), torch_rng())
        lists = kept.data, kept.data.astype(np.int64) - 1, kept.indptr
        self.reviews = Neighbours(sp.csr_array(lists, (shape[0], len(owners))))
        self.partners = Partners(kept, of_users=of_users)
        self.register_buffer("others", torch.tensor(others.to_numpy(np.int64)), persistent=False)
        self.own = nn.Parameter(torch.randn(shape[0], width) / 100)
        self.other_ids = nn.Parameter(torch.randn(shape[1], dim) / 10)
        self.key, self.logit = nn.Linear(dim, dim), nn.Linear(dim, 1, bias=False)
        self.last = nn.Sequential(nn.Dropout(0.5), nn.Linear(dim, width))

    def forward(self, reviews: Tensor, batch: Batch | None) -> Tensor:
        keys = self.key(reviews) + self.other_ids.index_select(0, self.others)
        logits = self.reviews.gather(self.logit(keys.relu())[:, 0])
        # A review of the very pair that is being predicted would give it away.
        return self.own + self.last(
            self.reviews.attend(logits, reviews, self.partners.targets(batch))
        )
