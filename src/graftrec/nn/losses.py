"""Losses. Each is a mean over the batch's positives, so its scale is free of the batch size."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from graftrec.nn.batch import Batch
from graftrec.nn.columns import ColumnShard
from graftrec.nn.head import Head
from graftrec.nn.sparse import Pairs

_BLOCK_USERS, _GPU_BLOCK_USERS = 512, 32_768


class Loss(ABC):
    """A training loss over a batch's user and item embeddings."""

    shared_negatives: int | None = None
    """How many negatives the users of a batch share; None gives each positive its own."""
    skew = 0.0
    """Shared negatives are drawn in proportion to this power of their popularity."""
    columns = ColumnShard()

    def scored(self, vectors: Tensor) -> Tensor:
        """The form of a network's vectors whose dot products this loss is to be given."""
        return vectors

    @abstractmethod
    def __call__(self, users: Tensor, items: Tensor, batch: Batch) -> Tensor:
        """`users` holds the vectors of the batch's users, `items` those of all items."""


class PairLoss(Loss):
    """A loss of the scores of each positive and its own negative, so it suits a head too."""

    def __call__(
        self, users: Tensor, items: Tensor, batch: Batch, head: Head | None = None
    ) -> Tensor:
        assert isinstance(batch.negatives, Pairs)
        both = batch.positives, batch.negatives
        scores = (head(users, items, x) if head else x.dots(users, items) for x in both)
        return self.from_scores(*map(self.columns.total, scores))

    @abstractmethod
    def from_scores(self, positive: Tensor, negative: Tensor) -> Tensor: ...


class Bpr(PairLoss):
    """-ln sigmoid(positive - negative): GraphTransfer Eq. 8, ATGCN Eq. 13."""

    def from_scores(self, positive: Tensor, negative: Tensor) -> Tensor:
        return F.softplus(negative - positive).mean()


class CrossEntropy(PairLoss):
    """NeuMF's loss. One negative of weight 4 stands for its four."""

    def from_scores(self, positive: Tensor, negative: Tensor) -> Tensor:
        return (F.softplus(-positive) + 4 * F.softplus(negative)).mean()


class SquaredError(PairLoss):
    """GraphTransfer Eq. 15, with sampled pairs of target 0: else a constant would fit perfectly."""

    def from_scores(self, positive: Tensor, negative: Tensor) -> Tensor:
        return ((positive - 1).square() + negative.square()).mean()


class SampledSoftmax(Loss):
    """Cross-entropy of cosines over a temperature, normalised over a sample of all items."""

    def __init__(self, negatives: int, temperature: float, skew: float = 0) -> None:
        self.shared_negatives = negatives
        self.temperature = temperature
        self.skew = skew

    def scored(self, vectors: Tensor) -> Tensor:
        squares = self.columns.total(vectors.square().sum(dim=1, keepdim=True))
        return vectors * self.columns.shared((squares + 1e-12).rsqrt())

    def __call__(self, users: Tensor, items: Tensor, batch: Batch) -> Tensor:
        assert isinstance(batch.negatives, Tensor)
        users, columns = users / self.temperature, self.columns
        shares = batch.positives.per_row.to(users.dtype) / len(batch.positives)
        # The logits are too many to send, so processes swap columns and split the users instead.
        rows, negatives = (
            columns.shared(columns.whole(x))
            for x in (users, items.index_select(0, batch.negatives))
        )
        normaliser = _LogSumExp.apply(rows[columns.own], negatives, shares[columns.own])
        return columns.total(normaliser - batch.positives.dots(users, items).mean())


class _LogSumExp(torch.autograd.Function):
    """sum_u shares[u] * logsumexp_j(users[u] . items[j]).

    The gradient is taken block by block on the way forward, so the logits are never all held.
    """

    @staticmethod
    def forward(ctx: Any, users: Tensor, items: Tensor, shares: Tensor) -> Tensor:
        total, to_users, to_items = users.new_zeros(()), [], torch.zeros_like(items)
        size = _GPU_BLOCK_USERS if users.is_cuda else _BLOCK_USERS
        for block, share in zip(users.split(size), shares.split(size), strict=True):
            logits = block @ items.T
            peak = logits.amax(dim=1, keepdim=True)
            odds = logits.sub_(peak).exp_()
            mass = odds.sum(dim=1, keepdim=True)
            total += (share * (mass.log() + peak)[:, 0]).sum()
            scale = share[:, None] / mass
            to_users.append(odds @ items * scale)
            to_items.addmm_(odds.T, block * scale)
        ctx.save_for_backward(torch.cat(to_users), to_items)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        to_users, to_items = ctx.saved_tensors
        return gradient * to_users, gradient * to_items, None
