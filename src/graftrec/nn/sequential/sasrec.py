"""SASRec (Kang and McAuley, 2018), with item features and a sampled softmax."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from graftrec.nn.batch import Batch
from graftrec.nn.fusions import Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.layers import FeatureSum
from graftrec.nn.losses import SampledSoftmax
from graftrec.nn.network import Network
from graftrec.nn.sequential.batches import SequenceBatch, Stretches
from graftrec.nn.sequential.transformer import INITIAL_SCALE, Transformer
from graftrec.nn.sparse import Pairs
from graftrec.options import Chance, Depth, Options, Width
from graftrec.scoring import Query
from graftrec.util.sparse import unit_rows

AVERAGED_EPOCHS = 3
"""The weights that are kept are a moving average over about this many epochs. That gains what a
falling learning rate would, and still lets validation stop the training at any epoch."""
_AVERAGING_STEPS = 8
_STEPS_PER_EPOCH, _BATCH = 64, (256, 4096)
"""The steps that an epoch aims at, and the fewest and the most events of a batch."""


class SASRec(Network):
    """A causal transformer that predicts the next item from the ones before it."""

    class Config(Options):
        dim: Width = 64
        """Width of the item vectors."""
        layers: Depth = 2
        """Transformer blocks."""
        heads: PositiveInt = 2
        """Attention heads."""
        length: int = Field(default=100, ge=1, le=4096)
        """How many of a history's latest events it reads."""
        epochs: PositiveInt | None = None
        """Passes over the events; validation may stop sooner. Default: up to 300 with validation,
        else 40."""
        patience: PositiveInt = 5
        """Epochs without a better validation score before training stops."""
        batch: PositiveInt | None = None
        """Events per step. Default: a 64th of all, from 256 to 4,096."""
        lr: PositiveFloat = 0.004
        """AdamW's learning rate."""
        l2: NonNegativeFloat = 0.1
        """AdamW's weight decay."""
        dropout: Chance | None = None
        """The share of activations that a step drops. Default: from 0.5 where items have ten
        events each to 0.1 where they have 500."""
        loss: Literal["softmax"] = "softmax"
        """A softmax over the next item and the negatives."""
        negatives: PositiveInt = 1024
        """Items that the events of a step share as negatives."""
        skew: float = Field(default=0.5, ge=0, le=1)
        """They are drawn in proportion to this power of their popularity, and corrected for it."""

    chances: Tensor
    updates: Tensor

    def __init__(
        self, config: Config, graph: Graph, rng: np.random.Generator, fusion: Fusion | None
    ) -> None:
        super().__init__(SampledSoftmax(config.negatives, 1))
        self.config, self.rng, self.user_count = config, rng, graph.users
        self.sequences = Query.from_dataset(graph.data, np.arange(graph.users)).sequence
        self.asked = np.arange(0)
        """The users whose vectors `forward` works out. Validation needs only its own."""
        events = len(self.sequences.items)
        self.tokens = config.batch or int(np.clip(events // _STEPS_PER_EPOCH, *_BATCH))
        self.horizon = max(1, AVERAGED_EPOCHS * events / self.tokens / _AVERAGING_STEPS)
        dropout = config.dropout
        if dropout is None:
            dropout = float(np.interp(np.log(events / graph.items), np.log([10, 500]), [0.5, 0.1]))
        self.model = _Model(config, graph, fusion, dropout)
        self.average = deepcopy(self.model).requires_grad_(False)
        odds = np.bincount(self.sequences.items, minlength=graph.items) ** config.skew + 1e-9
        self.register_buffer("chances", torch.tensor(odds / odds.sum()).float(), persistent=False)
        self.register_buffer("updates", torch.zeros(()))

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            self.model.parameters(), lr, (0.9, 0.98), weight_decay=self.config.l2, fused=True
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        items = self.average.item_vectors()
        users = items.new_zeros(self.user_count, items.shape[1])
        latest = Stretches.latest(self.sequences, self.config.length, self.asked)
        for batch in latest.batches(4 * _BATCH[1], np.random.default_rng(0), items.device):
            vectors, last = self.average.transformer(items[batch.items], batch), batch.last_tokens
            users[batch.users[last]] = vectors[last]
        return users, items

    def encoder_arrays(self) -> dict[str, np.ndarray]:
        return self.average.transformer.arrays()

    def start_from(self, items: np.ndarray, encoder: dict[str, np.ndarray]) -> None:
        """Take over the item vectors and the transformer of an earlier fit."""
        for model in self.model, self.average:
            model.transformer.load_state_dict({x: torch.from_numpy(y) for x, y in encoder.items()})
            with torch.no_grad():
                model.ids.add_(torch.from_numpy(items) - model.item_vectors())

    def steps(self, batches: Iterable[Batch]) -> Iterator[Tensor]:
        """It draws batches of sequences, and not the pairs that it is offered."""
        stretches = Stretches.to_learn_from(self.sequences, self.config.length, self.rng)
        for step, batch in enumerate(stretches.batches(self.tokens, self.rng, self.chances.device)):
            yield self._loss(batch)
            if step % _AVERAGING_STEPS == 0:
                self._update_average()

    def _loss(self, batch: SequenceBatch) -> Tensor:
        items, size = self.model.item_vectors(), len(batch.items)
        if len(items) <= self.config.negatives:
            others, log_odds = (
                torch.arange(len(items), device=items.device),
                items.new_zeros(len(items)),
            )
        else:
            others = torch.multinomial(self.chances, self.config.negatives, replacement=True)
            log_odds = (self.chances[others] * len(others)).log()
        # One selection, since each has a gradient as large as the table.
        given, wanted, negatives = items.index_select(
            0, torch.cat([batch.items, batch.following, others])
        ).split([size, size, len(others)])
        vectors = self.model.transformer(given, batch)
        loss = _NextItemLoss.apply(vectors, wanted, negatives, log_odds)
        if self.model.fusion is None:
            return loss
        pairs = Pairs(torch.arange(size + 1, device=items.device), batch.following, len(items))
        # A penalty compares unit vectors, as it does for a graph network under a softmax.
        users, items = map(self.loss.scored, (vectors, items))
        return loss + self.model.fusion.penalty(users, items, Batch(batch.users, pairs, others))

    @torch.no_grad()
    def _update_average(self) -> None:
        self.updates += 1
        # Early on it forgets faster, or the random start would linger.
        share = max(1 / self.horizon, min(1, 4 / float(self.updates)))
        torch._foreach_lerp_([*self.average.parameters()], [*self.model.parameters()], share)


class _Model(nn.Module):
    """The item vectors, which are both the transformer's input and what its output scores."""

    def __init__(
        self, config: SASRec.Config, graph: Graph, fusion: Fusion | None, dropout: float
    ) -> None:
        super().__init__()
        self.user_count, self.fusion, features = graph.users, fusion, graph.data.item_features
        self.ids = nn.Parameter(torch.randn(graph.items, config.dim) * INITIAL_SCALE)
        self.features = None
        if features is not None:
            self.features = FeatureSum(unit_rows(features.matrix), config.dim, INITIAL_SCALE)
        width = self.item_vectors().shape[1]
        self.transformer = Transformer(width, config.layers, config.heads, config.length, dropout)

    def item_vectors(self) -> Tensor:
        items = self.ids if self.features is None else self.ids + self.features()
        if self.fusion is None:
            return items
        nodes = torch.cat([items.new_zeros(self.user_count, items.shape[1]), items])
        return self.fusion.after(self.fusion.before(nodes))[self.user_count :]


class _NextItemLoss(torch.autograd.Function):
    """The mean cross-entropy of each token's `wanted` item against the shared `negatives`.

    The gradient is taken block by block on the way forward, so the logits stay in the cache.
    """

    @staticmethod
    def forward(
        ctx: Any, vectors: Tensor, wanted: Tensor, negatives: Tensor, log_odds: Tensor
    ) -> Tensor:
        own, to_negatives = (vectors * wanted).sum(dim=1, keepdim=True), torch.zeros_like(negatives)
        levels, pulls, size = [], [], len(vectors) if vectors.is_cuda else 512
        for block, score in zip(vectors.split(size), own.split(size), strict=True):
            logits = torch.addmm(-log_odds, block, negatives.T)
            peak = torch.maximum(logits.amax(dim=1, keepdim=True), score)
            odds = logits.sub_(peak).clamp_(min=-30).exp_()
            mass = odds.sum(dim=1, keepdim=True) + (score - peak).exp()
            levels.append(mass.log() + peak)
            pulls.append(odds @ negatives / mass)
            to_negatives.addmm_(odds.T, block / mass)
        losses = torch.cat(levels) - own
        missed = (-losses).exp() - 1
        ctx.save_for_backward(torch.cat(pulls) + missed * wanted, missed * vectors, to_negatives)
        return losses.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        share = gradient / len(ctx.saved_tensors[0])
        return *(share * each for each in ctx.saved_tensors), None
