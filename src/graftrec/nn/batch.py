"""What one training step learns from."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graftrec.nn.sparse import Pairs


@dataclass(frozen=True)
class Batch:
    """Some liked pairs, grouped by user, and the negatives to rank them against."""

    users: Tensor
    """The distinct users of the batch. Row r of the pairs below belongs to `users[r]`."""
    positives: Pairs
    """Liked items."""
    negatives: Pairs | Tensor
    """For each positive an item that its user has not liked, or items that all users share."""

    def rows(self, users: Tensor) -> Tensor:
        """The batch's rows of a table of all users."""
        return users.index_select(0, self.users)

    def liked(self) -> tuple[Tensor, Tensor]:
        """The user and the item of each positive."""
        return self.users[self.positives.rows], self.positives.columns

    def only(self, kept: Tensor) -> "Batch":
        """The batch of the flagged positives."""
        users = torch.unique_consecutive(self.liked()[0][kept])
        others = self.negatives.only(kept) if isinstance(self.negatives, Pairs) else self.negatives
        return Batch(users, self.positives.only(kept), others)

    def split(self, parts: int) -> list["Batch"]:
        """At most this many batches, among which the positives are dealt out at random."""
        if parts == 1:
            return [self]
        part = torch.randperm(len(self.positives)).to(self.users.device) % parts
        return [self.only(part == nth) for nth in range(min(parts, len(part)))]

    def narrowed(self) -> tuple[Tensor, "Batch"]:
        """The items that it names, and the batch over tables of only its own users and items."""
        others = self.negatives
        is_named = self.users.new_zeros(self.positives.width, dtype=torch.bool)
        is_named.index_fill_(0, self.positives.columns, True)
        is_named.index_fill_(0, others.columns if isinstance(others, Pairs) else others, True)
        items, numbers = is_named.nonzero()[:, 0], is_named.cumsum(0) - 1
        return items, Batch(
            torch.arange(len(self.users), device=items.device),
            self.positives.renumbered(numbers, len(items)),
            others.renumbered(numbers, len(items))
            if isinstance(others, Pairs)
            else numbers[others],
        )

    def mean_square(self, users: Tensor, items: Tensor) -> Tensor:
        """|user|^2 + |item|^2 + |its own negative|^2, averaged over the positives."""
        uses = self.positives.per_column
        if isinstance(self.negatives, Pairs):
            uses = uses + self.negatives.per_column
        total = (self.rows(users).square().sum(1) * self.positives.per_row).sum()
        return (total + (items.square().sum(1) * uses).sum()) / len(self.positives)
