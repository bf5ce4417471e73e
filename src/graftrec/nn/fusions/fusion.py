"""The fusion contract."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graftrec.nn.batch import Batch
from graftrec.nn.columns import ColumnShard
from graftrec.nn.network import Vectors
from graftrec.options import Options


class Fusion(nn.Module):
    """Acts at up to three points: before the backbone, after it, and in the loss."""

    Config: ClassVar[type[Options]] = Options
    grid: ClassVar[Mapping[str, Sequence[float]]] = {}
    """For each option, the values that validation tries, unless the user sets any option."""
    is_columnwise: ClassVar[bool] = False
    """As `Backbone.is_columnwise`. Its penalty must total any dot product over `columns`."""
    columns = ColumnShard()
    side_users: Tensor
    side_items: Tensor

    def __init__(self, config: Any, side: Vectors, dim: int) -> None:
        """`side` is as wide as the backbone's output; `dim` is the width of its input."""
        super().__init__()
        self.config = config
        self.register_buffer("side_users", torch.from_numpy(side.users), persistent=False)
        self.register_buffer("side_items", torch.from_numpy(side.items), persistent=False)

    @property
    def side_nodes(self) -> Tensor:
        return torch.cat([self.side_users, self.side_items])

    def before(self, ids: Tensor) -> Tensor:
        """What the backbone starts from: a row for each user, then for each item."""
        return ids

    def after(self, nodes: Tensor) -> Tensor:
        """The vectors that score, given the backbone's."""
        return nodes

    def penalty(self, users: Tensor, items: Tensor, batch: Batch) -> Tensor | float:
        """A term for the loss, given what the loss is given: the batch's users, and all items."""
        return 0.0
