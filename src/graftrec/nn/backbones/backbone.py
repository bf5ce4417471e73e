"""The backbone contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.head import Head
from graftrec.options import Options


class Backbone(nn.Module, ABC):
    """Turns id vectors and the training graph into user and item vectors."""

    Config: ClassVar[type[Options]] = Options
    uses: ClassVar[frozenset[str]] = frozenset()
    """The feature tables that it reads: "user", "item", both or neither."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Training options that suit it better than the common defaults."""
    initial_scale: ClassVar[float] = 0.1
    """Standard deviation of the id vectors before training."""
    has_head: ClassVar[bool] = False
    """Whether it scores with `self.head`, and not by a dot product."""
    is_columnwise: ClassVar[bool] = False
    """Whether its weights are tables of width `dim` and it never mixes their columns, so that
    processes can split them."""
    steps_per_batch: ClassVar[int] = 1
    """Into how many steps each batch is cut, for a backbone that needs many steps to learn."""
    head: Head

    def __init__(self, config: Any, graph: Graph, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.out_dim = dim
        """Width of the vectors that `forward` returns."""

    @classmethod
    def check(cls, data: Dataset) -> None:
        """Refuse data that lacks something this backbone needs."""

    @abstractmethod
    def forward(self, nodes: Tensor) -> Tensor:
        """(users + items, dim) to (users + items, out_dim)."""

    def start_epoch(self) -> None:
        """Called before each epoch, for a backbone that draws random neighbours."""

    def for_batch(self, nodes: Tensor, batch: Batch | None) -> Tensor:
        """As `forward`, for a backbone that must not be shown the pairs that it is to predict."""
        return self(nodes)

    def for_rows(self, nodes: Tensor, batch: Batch, rows: Tensor) -> Tensor:
        """These ascending rows of `for_batch`, for a backbone that can skip the others."""
        return self.for_batch(nodes, batch).index_select(0, rows)

    def regularised(self, ids: Tensor, output: Tensor) -> Tensor:
        """Which vectors of a batch's nodes the `l2` option keeps small."""
        return ids

    def penalty(self, batch: Batch) -> Tensor | float:
        """A term of its own for the loss. It is asked for after `forward`."""
        return 0.0


def check_heads(dim: int, heads: int) -> None:
    """Refuse a width that the attention heads cannot share equally."""
    if dim % heads:
        raise GraftrecError(f"dim={dim} cannot be split among heads={heads}. Change one.")
