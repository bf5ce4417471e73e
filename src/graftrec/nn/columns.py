"""Vectors whose columns are split among the processes of torch.distributed.

Linear propagation treats each column alone. So tables, Adam's moments and the products all shrink
with the number of processes, and only a batch's dot products and vectors cross the network.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True)
class ColumnShard:
    """This process has every `processes`-th column, from `rank`. Alone, no method does anything.

    Every process computes the whole loss, and its backward pass reaches its own columns.
    """

    rank: int = 0
    processes: int = 1

    @property
    def own(self) -> slice:
        """Strided, so that it also holds for tables that are set side by side."""
        return slice(self.rank, None, self.processes)

    def total(self, part: Tensor) -> Tensor:
        """The sum over the processes, for a use that is the same in all."""
        return part if self.processes == 1 else _Total.apply(part)

    def shared(self, same: Tensor) -> Tensor:
        """A value that all processes have, for a use that differs among them."""
        return same if self.processes == 1 else _Shared.apply(same)

    def whole(self, part: Tensor) -> Tensor:
        """All the columns of these rows."""
        if self.processes == 1:
            return part
        spread = part.new_zeros(len(part), part.shape[1] * self.processes)
        spread[:, self.own] = part
        return self.total(spread)

    def from_first(self, work: Callable[[], T]) -> T:
        """The first process does the work, and all get its result."""
        results: list[Any] = [work() if self.rank == 0 else None]
        if self.processes > 1:
            dist.broadcast_object_list(results)
        return results[0]


def _summed(part: Tensor) -> Tensor:
    total = part.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    return total


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, part: Tensor) -> Tensor:
        return _summed(part)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient


class _Shared(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, same: Tensor) -> Tensor:
        return same.view_as(same)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _summed(gradient)
