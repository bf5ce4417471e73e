"""A network's validation score, ranked on the device that it trains on."""

import numpy as np
import torch
from torch import Tensor

from graftrec.evaluation.validation import K, Validation
from graftrec.nn.columns import ColumnShard
from graftrec.nn.network import Vectors
from graftrec.scoring.head import BLOCK_PAIRS, pair_scores
from graftrec.scoring.query import renumbered
from graftrec.scoring.topk import BLOCK_CELLS, NO_ITEM, blocks

_GPU_GROWTH = 64
"""How much larger a block is on a GPU, where the cost is in the number of calls."""


class Validator:
    """Processes that train together each judge a share of the users."""

    def __init__(self, validation: Validation, device: torch.device, columns: ColumnShard) -> None:
        self.validation, self.device, self.columns = validation, device, columns
        self._items = validation.train.active_items
        numbers = np.full(len(validation.train.items), NO_ITEM, np.int32)
        numbers[self._items] = np.arange(len(self._items))
        self._barred = renumbered(validation.barred[columns.own], numbers, len(self._items))

    def __call__(self, vectors: Vectors) -> float:
        """NDCG@10, from vectors of the active users and items. Only those items are ranked."""
        validation, train = self.validation, self.validation.train
        asked = np.searchsorted(train.active_users, validation.users[self.columns.own])
        users, items = self._on_device(vectors.users[asked]), self._on_device(vectors.items)
        head = [self._on_device(layer) for layer in vectors.head or []]
        cells = (BLOCK_PAIRS if head else BLOCK_CELLS) * (_GPU_GROWTH if users.is_cuda else 1)
        offsets, barred = self._barred.indptr, self._on_device(self._barred.indices).long()
        owners = torch.repeat_interleave(self._on_device(np.diff(offsets))).long()
        picks = []
        for block in blocks(len(users), len(items), cells):
            scores = pair_scores(head, users[block], items) if head else users[block] @ items.T
            own = slice(offsets[block.start], offsets[block.start + len(scores)])
            scores[owners[own] - block.start, barred[own]] = -torch.inf
            picks.append(best_columns(scores, min(K, len(items))))
        listed = np.append(self._items, NO_ITEM)[torch.cat(picks).cpu().numpy()]
        ndcg = validation.of_picks(listed, self.columns.own)
        return float(self.columns.total(self._on_device(ndcg).sum())) / len(validation.users)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def best_columns(scores: Tensor, k: int) -> Tensor:
    """As `scoring.topk.top_k`, with ties in any order: the best lie in the k best groups."""
    rows, columns = scores.shape
    depth = max(1, columns // (16 * k))
    groups, steps = columns // depth, torch.arange(depth, device=scores.device)
    leading = scores[:, : groups * depth].view(rows, depth, groups).amax(dim=1).topk(k).indices
    members = (leading[:, :, None] + steps * groups).flatten(1)
    rest = torch.arange(groups * depth, columns, device=scores.device).expand(rows, -1)
    candidates = torch.cat([members, rest], dim=1)
    values, places = scores.gather(1, candidates).topk(k)
    return candidates.gather(1, places).masked_fill(values == -torch.inf, NO_ITEM)
