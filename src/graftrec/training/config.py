"""The options that all trained models share."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from graftrec.evaluation.search import ParamRange
from graftrec.nn.losses import Bpr, CrossEntropy, Loss, SampledSoftmax, SquaredError
from graftrec.options import Options, Width


class Training(Options):
    """The options of the training loop and the loss."""

    dim: Width = 64
    """Width of the id vectors. For a linear backbone alone, validation may choose 128."""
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
    loss: Literal["softmax", "bpr", "bce", "squared"] = "softmax"
    """Sampled softmax over cosines, the papers' BPR, binary cross-entropy, or squared error."""
    negatives: PositiveInt = 2048
    """Items that a softmax step is normalised over."""
    skew: float = Field(default=0, ge=0, le=1)
    """They are drawn in proportion to this power of their popularity."""
    temperature: PositiveFloat = 0.15
    """Divides the softmax's cosines."""
    item_length: float | None = Field(default=None, ge=0, le=2)
    """When ranking, an item vector's length is raised to this power; higher favours popular
    items. Default: for softmax it is chosen on validation, else 0.5; for other losses 1."""

    @classmethod
    def over(cls, defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> Self:
        """The user's `settings` over a network's own `defaults`, which are for its own loss."""
        turns_to_bpr = settings.get("loss") == "bpr" != defaults.get("loss")
        return cls.pick({**defaults, **(BPR_DEFAULTS if turns_to_bpr else {}), **settings})

    def make_loss(self) -> Loss:
        if self.loss == "softmax":
            return SampledSoftmax(self.negatives, self.temperature, self.skew)
        return {"bpr": Bpr(), "bce": CrossEntropy(), "squared": SquaredError()}[self.loss]

    @property
    def axes(self) -> list[ParamRange]:
        """The options that accuracy depends on most, in that order."""
        rates = ParamRange.around("lr", self.lr, (round(self.lr * x, 6) for x in (0.16, 0.4, 2.5)))
        if self.loss == "softmax":
            return [
                ParamRange.around("temperature", self.temperature, (0.07, 0.1, 0.22, 0.33)),
                rates,
            ]
        return [ParamRange.around("l2", self.l2, (1e-4, 1e-3, 1e-2, 1e-1, 0.3)), rates]

    @property
    def item_lengths(self) -> tuple[float, ...]:
        """The values that `item_length` may take; the first holds until validation chooses.

        A loss over cosines leaves length free, and it comes to carry popularity. How much of
        that helps differs between data sets.
        """
        if self.item_length is not None:
            return (self.item_length,)
        return (0.5, 0.0, 0.25, 0.75, 1.0) if self.loss == "softmax" else (1.0,)


SECOND_TRIAL_SOFTMAX = {"temperature": 0.1, "skew": 0.3, "negatives": 4096}
"""The softmax of the second network that validation tries for a linear backbone. It validated
better where tastes are local, as on Gowalla, and worse where they are broad, as on MovieLens."""
SECOND_TRIAL_EMBEDDINGS = {"dim": 128, "dropout": 3.0}
"""Tried along with it: local tastes need wider embeddings, which would overfit rare nodes."""

BPR_DEFAULTS = {"l2": 1e-3}
"""Dot products, unlike cosines, grow without bound unless they are held back."""
