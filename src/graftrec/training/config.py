"""The options that all trained models share."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from graftrec.nn.losses import Bpr, Loss, SampledSoftmax
from graftrec.options import Options, Width


class Training(Options):
    dim: Width = 64
    """Width of the id vectors."""
    epochs: PositiveInt | None = None
    """Passes over the events; validation may stop sooner. Default: up to 300 with validation,
    else 40."""
    patience: PositiveInt = 10
    """Epochs without a better validation score before training stops."""
    batch: PositiveInt | None = None
    """Events per step. Default: an eighth of all, and at least 256."""
    lr: PositiveFloat = 0.05
    """Adam's learning rate."""
    l2: NonNegativeFloat = 0
    """Weight of the squared length of the batch's id vectors. With loss=bpr the default is
    0.001."""
    dropout: NonNegativeFloat = 0
    """At each step, a node with n events has its id vector hidden with probability
    dropout / (dropout + n), so that rare nodes learn to rely on neighbours and features."""
    loss: Literal["softmax", "bpr"] = "softmax"
    """Sampled softmax over cosines, or the papers' BPR."""
    negatives: PositiveInt = 2048
    """Items that a softmax step is normalised over."""
    temperature: PositiveFloat = 0.15
    """Divides the softmax's cosines."""
    item_length: float | None = Field(default=None, ge=0, le=2)
    """When ranking, an item vector's length is raised to this power; higher favours popular
    items. Default: 1 for BPR; for softmax it is chosen on validation, else 0.5."""

    def make_loss(self) -> Loss:
        return Bpr() if self.loss == "bpr" else SampledSoftmax(self.negatives, self.temperature)

    @property
    def item_lengths(self) -> tuple[float, ...]:
        """The values that `item_length` may take; the first holds until validation chooses.

        A loss over cosines leaves length free, and it comes to carry popularity. How much of
        that helps differs between data sets.
        """
        if self.item_length is not None:
            return (self.item_length,)
        return (0.5, 0.0, 0.25, 0.75, 1.0) if self.loss == "softmax" else (1.0,)


BPR_DEFAULTS = {"l2": 1e-3}
"""Dot products, unlike cosines, grow without bound unless they are held back."""
