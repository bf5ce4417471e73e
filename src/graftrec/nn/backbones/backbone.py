"""The backbone contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from graftrec.data.dataset import Dataset
from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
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

    def regularised(self, ids: Tensor, output: Tensor) -> Tensor:
        """The node vectors that the `l2` option keeps small."""
        return ids

    def penalty(self, batch: Batch) -> Tensor | float:
        """A term of its own for the loss. It is asked for after `forward`."""
        return 0.0
