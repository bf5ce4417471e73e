"""Batches of item sequences, laid end to end with no padding."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graftrec.scoring.query import Sequences
from graftrec.scoring.topk import place_in_run


class SequenceBatch(NamedTuple):
    """Stretches of users' sequences, shortest first. Each tensor has an entry for each token."""

    items: Tensor
    positions: Tensor
    users: Tensor
    following: Tensor
    """The item after each token. It means nothing for a user's last event."""
    groups: list[tuple[int, int]]
    """Each run of equally long stretches, as their count and their length."""

    @property
    def last_tokens(self) -> Tensor:
        """The position in the batch of each stretch's last token."""
        lengths = [length for count, length in self.groups for _ in range(count)]
        return torch.tensor(lengths, device=self.items.device).cumsum(0) - 1


class Stretches(NamedTuple):
    """Runs of consecutive events, each within one user's sequence."""

    sequences: Sequences
    users: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def to_learn_from(
        cls, sequences: Sequences, length: int, rng: np.random.Generator
    ) -> "Stretches":
        """Every event that another follows, once. Long sequences are cut anew in each epoch."""
        first, steps = sequences.offsets[:-1], np.maximum(np.diff(sequences.offsets) - 1, 0)
        # The last stretch of a long sequence is short by this much.
        shift = np.where(steps > length, rng.integers(length, size=len(steps)), 0)
        users = np.repeat(np.arange(len(steps)), -(-(steps + shift) // length))
        stops = (steps + shift)[users] - length * place_in_run(users)
        starts, stops = np.maximum(stops - length, 0), np.minimum(stops, steps[users])
        return cls(sequences, users, first[users] + starts, stops - starts)

    @classmethod
    def latest(cls, sequences: Sequences, length: int, users: np.ndarray) -> "Stretches":
        """The last events of each of `users` who has any."""
        lengths = np.minimum(np.diff(sequences.offsets)[users], length)
        users, lengths = users[lengths > 0], lengths[lengths > 0]
        return cls(sequences, users, sequences.offsets[users + 1] - lengths, lengths)

    def batches(
        self, tokens: int, rng: np.random.Generator, device: torch.device
    ) -> Iterator[SequenceBatch]:
        """In random order. Stretches of like length go together, so attention has few groups."""
        order = np.argsort(self.lengths + rng.random(len(self.lengths)))
        parts = np.split(order, np.flatnonzero(np.diff(self.lengths[order].cumsum() // tokens)) + 1)
        for part in (parts[at] for at in rng.permutation(len(parts)) if len(parts[at])):
            lengths, items = self.lengths[part], self.sequences.items
            owners = np.repeat(np.arange(len(part)), lengths)
            positions = place_in_run(owners)
            events = self.starts[part][owners] + positions
            arrays = (
                items[events],
                positions,
                self.users[part][owners],
                items.take(events + 1, mode="clip"),
            )
            own, places, users, following = (
                torch.as_tensor(x, device=device).long() for x in arrays
            )
            distinct, counts = np.unique(lengths, return_counts=True)
            groups = list(zip(counts.tolist(), distinct.tolist(), strict=True))
            yield SequenceBatch(own, places, users, following, groups)
