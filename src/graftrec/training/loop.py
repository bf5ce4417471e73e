"""The one training loop."""

import math
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError, count
from graftrec.method import Run
from graftrec.nn.graph import Graph
from graftrec.nn.network import Network, Stage, Vectors
from graftrec.scoring.head import head_scores
from graftrec.training.config import Training
from graftrec.training.devices import find_device
from graftrec.training.sampling import Sampler

MAX_EPOCHS = 300
UNVALIDATED_EPOCHS = 40
LONG_STALL = 3
MAX_WEIGHT = 1e3
"""Adam's steps are bounded, so a run can be lost long before its loss overflows."""


@dataclass
class Trainer:
    """Trains networks on one graph. Given a validation, it stops early and keeps the best epoch."""

    sampler: Sampler
    run: Run
    validation: Validation | None = None
    patience: int = 10
    chosen: dict[str, int] = field(default_factory=dict)
    """The best epoch of each stage so far, under the name of its option."""

    @classmethod
    def of(
        cls, graph: Graph, training: Training, run: Run, validation: Validation | None
    ) -> "Trainer":
        rng, device = np.random.default_rng(run.seed), find_device(run.device)
        sampler = Sampler(graph.data.liked, training.batch, rng, device)
        return cls(sampler, run, validation, training.patience)

    def train(self, network: Network, stage: Stage) -> Vectors:
        epochs = stage.epochs or (MAX_EPOCHS if self.validation else UNVALIDATED_EPOCHS)
        network.to(self.sampler.device)
        optimizer = torch.optim.Adam(network.parameters(), stage.lr, fused=True)
        best, best_score, best_epoch = None, -math.inf, 0
        started, power = time.perf_counter(), stage.item_lengths[0]
        # A side leaves time for the backbone, and the backbone for its hand-over.
        allowed = self.run.seconds_left * (0.4 if stage.prefix else 0.9)
        with self.run.reporter.bar(stage.label, epochs) as advance:
            for epoch in range(1, epochs + 1):
                loss = self.epoch(network, optimizer)
                largest = max(x.detach().abs().max() for x in network.parameters() if x.numel())
                if not (math.isfinite(loss) and largest < MAX_WEIGHT):
                    raise _diverged(stage, epoch)
                if self.validation is None:
                    advance(f"loss {loss:.4f}")
                else:
                    vectors = _vectors(network, stage, epoch)
                    score = judge(self.validation, vectors.with_item_length(power))
                    if score <= best_score and epoch - best_epoch > LONG_STALL:
                        # Lengths grow with training, so a long stall may only mean a stale power.
                        score, power = max(
                            [(score, power), *_nearby(self.validation, vectors, stage, power)]
                        )
                    if score > best_score:
                        best, best_score, best_epoch = vectors, score, epoch
                    advance(f"loss {loss:.4f}, NDCG@10 {score:.4f}, best {best_score:.4f}")
                    if epoch - best_epoch >= self.patience:
                        break
                if epoch < epochs and (time.perf_counter() - started) * (1 + 1 / epoch) > allowed:
                    self.run.reporter.say(f"  {stage.label}: cut short by the budget")
                    break
        outcome = f"{stage.label}: {count(epoch, 'epoch')} in {time.perf_counter() - started:.1f} s"
        if best is None:
            self.run.reporter.say(f"  {outcome}")
            return _vectors(network, stage, epoch)
        self.run.reporter.say(
            f"  {outcome}; NDCG@10 peaked at epoch {best_epoch}: {best_score:.4f}"
        )
        self.chosen[f"{stage.prefix}epochs"] = best_epoch
        return best

    def epoch(self, network: Network, optimizer: torch.optim.Optimizer) -> float:
        """One pass over the liked pairs. Returns the mean loss."""
        network.train()
        losses = []
        for loss in network.steps(self.sampler.epoch(network.loss.shared_negatives)):
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()


def judge(validation: Validation, vectors: Vectors) -> float:
    scores = _dots if vectors.head is None else partial(head_scores, vectors.head)
    return validation.of_vectors(vectors.users, vectors.items, scores)


def _nearby(
    validation: Validation, vectors: Vectors, stage: Stage, power: float
) -> list[tuple[float, float]]:
    """The scores with the next lower and the next higher power, each with that power."""
    powers = sorted(stage.item_lengths)
    at = powers.index(power)
    others = powers[:at][-1:] + powers[at + 1 :][:1]
    return [(judge(validation, vectors.with_item_length(each)), each) for each in others]


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    # NumPy's own threads would spin on after each product, and slow the next epoch threefold.
    return (torch.from_numpy(left) @ torch.from_numpy(right).T).numpy()


@torch.no_grad()
def _vectors(network: Network, stage: Stage, epoch: int) -> Vectors:
    network.eval()
    users, items = (side.cpu().numpy().copy() for side in network())
    vectors = Vectors(users, items, network.head_arrays())
    if not all(np.abs(side).max() < 1e9 for side in vectors):
        raise _diverged(stage, epoch)
    return vectors


def _diverged(stage: Stage, epoch: int) -> GraftrecError:
    return GraftrecError(
        f"training of {stage.label} diverged in epoch {epoch}: the loss or the weights "
        f"blew up.\n  Lower the learning rate, which is now --set {stage.prefix}lr={stage.lr:g}."
    )
