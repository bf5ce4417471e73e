"""The one training loop."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from graftrec.algorithm import FitContext
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError, count
from graftrec.nn.graph import Graph
from graftrec.nn.network import Network, TrainSpec, Vectors
from graftrec.training.config import Training
from graftrec.training.devices import find_device
from graftrec.training.distributed import columns_of
from graftrec.training.sampling import Sampler
from graftrec.training.state import TrainState
from graftrec.training.validator import Validator
from graftrec.util.threads import prime_allocator

MAX_EPOCHS = 300
UNVALIDATED_EPOCHS = 40
"""The limits with and without early stopping, set by hand."""
LONG_STALL = 3
"""Epochs without a gain, after which other powers of the items' lengths are tried."""
MAX_WEIGHT = 1e3
"""Adam's steps are bounded, so a run can be lost long before its loss overflows."""


@dataclass
class Trainer:
    """Trains networks on one graph. Given a validation, it stops early and keeps the best epoch."""

    sampler: Sampler
    run: FitContext
    validation: Validation | None = None
    patience: int = 10
    chosen: dict[str, int] = field(default_factory=dict)
    """The best epoch of each stage so far, under the name of its option."""

    @classmethod
    def from_graph(
        cls, graph: Graph, training: Training, run: FitContext, validation: Validation | None
    ) -> "Trainer":
        rng, device = np.random.default_rng(run.seed), find_device(run.device)
        sampler = Sampler(graph.data.liked, training.batch, rng, device)
        return cls(sampler, run, validation, training.patience)

    @cached_property
    def validator(self) -> Validator:
        assert self.validation is not None
        return Validator(self.validation, self.sampler.device, columns_of(self.run))

    def train(self, network: Network, stage: TrainSpec) -> Vectors:
        sampler, checkpoints, started = self.sampler, self.run.checkpoints, time.perf_counter()
        network.to(sampler.device)
        optimizer = network.optimizer(stage.lr)
        state = TrainState(network, optimizer, sampler.rng, sampler.device, stage.item_lengths[0])
        shapes = [list(each.shape) for each in network.parameters()]
        about = [stage.label, shapes, sampler.liked.nnz, self.validation is None]
        if (record := checkpoints.recall(about)) is not None:
            state.restore(record)
            self.run.reporter.say(f"  {stage.label}: resumed after epoch {state.epoch}")
        for _ in self._epochs(state, stage):
            if checkpoints.is_due:
                checkpoints.keep(about, state.packed())
        if checkpoints.is_worth_keeping(seconds := time.perf_counter() - started):
            checkpoints.keep(about, state.packed())

        outcome = f"  {stage.label}: {count(state.epoch, 'epoch')} in {seconds:.1f} s"
        if state.best is None:
            self.run.reporter.say(outcome)
            return _vectors(network, stage, state.epoch)
        self.run.reporter.say(
            f"{outcome}; NDCG@10 peaked at epoch {state.best_epoch}: {state.best_score:.4f}"
        )
        self.chosen[f"{stage.prefix}epochs"] = state.best_epoch
        return state.best

    def _epochs(self, state: TrainState, stage: TrainSpec) -> Iterator[None]:
        """Train until it is time to stop, pausing between epochs."""
        epochs = stage.epochs or (MAX_EPOCHS if self.validation else UNVALIDATED_EPOCHS)
        patience = math.inf if self.validation is None else self.patience
        # A side leaves time for the backbone, and the backbone for its hand-over.
        allowed = self.run.seconds_left * (0.4 if stage.prefix else 0.9)
        started, done = time.perf_counter(), 0
        with self.run.reporter.bar(stage.label, epochs - state.epoch) as advance:
            while state.epoch < epochs and state.epoch - state.best_epoch < patience:
                if done and (time.perf_counter() - started) * (1 + 1 / done) > allowed:
                    self.run.reporter.say(f"  {stage.label}: cut short by the budget")
                    return
                if done:
                    yield
                loss = self.epoch(state.network, state.optimizer)
                state.epoch, done = state.epoch + 1, done + 1
                weights = (x.detach().abs().max() for x in state.network.parameters() if x.numel())
                if not (math.isfinite(loss) and max(weights) < MAX_WEIGHT):
                    raise _diverged(stage, state.epoch)
                advance(f"loss {loss:.4f}{self._judged(state, stage)}")

    def _judged(self, state: TrainState, stage: TrainSpec) -> str:
        """Note whether this epoch is the best so far, and say how it did."""
        if self.validation is None:
            return ""
        vectors = _vectors(state.network, stage, state.epoch)
        score = self.validator(vectors.with_item_length(state.power))
        if score <= state.best_score and state.epoch - state.best_epoch > LONG_STALL:
            # Lengths grow with training, so a long stall may only mean a stale power.
            others = _nearby(self.validator, vectors, stage, state.power)
            score, state.power = max([(score, state.power), *others])
        if score > state.best_score:
            state.best, state.best_score, state.best_epoch = vectors, score, state.epoch
        return f", NDCG@10 {score:.4f}, best {state.best_score:.4f}"

    def epoch(self, network: Network, optimizer: torch.optim.Optimizer) -> float:
        """One pass over the liked pairs. Returns the mean loss."""
        prime_allocator()
        network.train()
        losses = []
        batches = self.sampler.epoch(network.loss.shared_negatives, network.loss.skew)
        for loss in network.steps(batches):
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()


def _nearby(
    validator: Validator, vectors: Vectors, stage: TrainSpec, power: float
) -> list[tuple[float, float]]:
    """The scores with the next lower and the next higher power, each with that power."""
    powers = sorted(stage.item_lengths)
    at = powers.index(power)
    others = powers[:at][-1:] + powers[at + 1 :][:1]
    return [(validator(vectors.with_item_length(each)), each) for each in others]


@torch.no_grad()
def _vectors(network: Network, stage: TrainSpec, epoch: int) -> Vectors:
    network.eval()
    users, items = (network.loss.columns.whole(side).cpu().numpy().copy() for side in network())
    vectors = Vectors(users, items, network.head_arrays(), network.encoder_arrays())
    if not all(np.abs(side).max() < 1e9 for side in vectors):
        raise _diverged(stage, epoch)
    return vectors


def _diverged(stage: TrainSpec, epoch: int) -> GraftrecError:
    return GraftrecError(
        f"training of {stage.label} diverged in epoch {epoch}: the loss or the weights "
        f"blew up.\n  Lower the learning rate, which is now --set {stage.prefix}lr={stage.lr:g}."
    )
