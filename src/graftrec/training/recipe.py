"""A trained model as a choice of parts: a backbone and, for GraphTransfer, a side and a fusion."""

from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from graftrec.data.dataset import Dataset
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError
from graftrec.method import Method, Run, Settings, Trial
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.fusions import FUSIONS, Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Bpr, SampledSoftmax
from graftrec.nn.network import Stage, Train, Vectors
from graftrec.nn.sides import SIDES
from graftrec.nn.sides.side import at_width
from graftrec.options import Options, lookup
from graftrec.scoring import Scorer
from graftrec.training.devices import find_device, seeded
from graftrec.training.handover import hand_over
from graftrec.training.loop import Trainer
from graftrec.training.sampling import Sampler


class Training(Options):
    dim: PositiveInt = 64
    """Width of the id vectors."""
    epochs: PositiveInt | None = None
    """Passes over the events. Validation may stop sooner. Default: up to 300 with validation,
    else 40."""
    batch: PositiveInt | None = None
    """Events per step. Default: an eighth of all, and at least 256."""
    lr: PositiveFloat = 0.05
    """Adam's learning rate."""
    l2: NonNegativeFloat = 0
    """Weight of the squared length of the batch's id vectors."""
    dropout: float = Field(default=0, ge=0, lt=1)
    """Share of id vectors hidden at each step, so that neighbours and features must stand in."""
    loss: Literal["softmax", "bpr"] = "softmax"
    """Sampled softmax over cosines, or the papers' BPR."""
    negatives: PositiveInt = 2048
    """Items that a softmax step is normalised over."""
    temperature: PositiveFloat = 0.15
    """Divides the softmax's cosines."""
    item_length: NonNegativeFloat | None = None
    """When ranking, an item vector's length is raised to this power; higher favours popular
    items. Default: 1 for BPR; for softmax it is chosen on validation, starting from 0.5."""


ITEM_LENGTHS = (0.5, 0.0, 0.25, 0.75, 1.0)
"""A loss over cosines leaves length free, and it comes to carry popularity. How much of that
helps differs between data sets."""


class Trained(Method):
    """A backbone alone."""

    def __init__(self, backbone: str, settings: Settings) -> None:
        self.name = backbone
        self.backbone = lookup(BACKBONES, backbone, "backbone")
        self.backbone_config = self.backbone.Config.pick(settings)
        self.training = Training.pick({**self.backbone.defaults, **settings})
        self.uses = self.backbone.uses

    @property
    def parts(self) -> list[Options]:
        return [self.training, self.backbone_config]

    def check(self, data: Dataset, run: Run) -> None:
        find_device(run.device)
        self.backbone.check(data)
        if min(len(data.active_users), len(data.active_items)) < 2:
            raise GraftrecError(
                "a trained model needs at least two users and two items with liked events.\n"
                "  Add events, or choose --model popular."
            )

    def tune(self, validation: Validation, run: Run) -> Trial:
        vectors, chosen = self._train(validation.train, run, validation)
        scores = {p: validation.of_vectors(*vectors.with_item_length(p)) for p in self._lengths}
        best = max(scores, key=scores.__getitem__)
        return Trial({**chosen, "item_length": best}, scores[best])

    def fit(self, data: Dataset, run: Run) -> Scorer:
        vectors, _ = self._train(data, run, None)
        return hand_over(data, vectors.with_item_length(self._lengths[0]), self.uses)

    def network(self, graph: Graph, train: Train) -> FusedNetwork:
        """The untrained network. A side, if there is one, is trained on the way."""
        training = self.training
        backbone = self.backbone(self.backbone_config, graph, training.dim)
        softmax = SampledSoftmax(training.negatives, training.temperature)
        loss = Bpr() if training.loss == "bpr" else softmax
        fusion = self._fusion(graph, backbone.out_dim, train)
        return FusedNetwork(graph, backbone, fusion, loss, training.l2, training.dropout)

    @property
    def _lengths(self) -> tuple[float, ...]:
        """The values that `item_length` may take; the first holds until validation chooses."""
        if self.training.item_length is not None:
            return (self.training.item_length,)
        return ITEM_LENGTHS if self.training.loss == "softmax" else (1.0,)

    def _fusion(self, graph: Graph, width: int, train: Train) -> Fusion | None:
        return None

    def _train(
        self, data: Dataset, run: Run, validation: Validation | None
    ) -> tuple[Vectors, Settings]:
        graph, device = Graph(data.active()), find_device(run.device)
        rng = np.random.default_rng(run.seed)
        sampler = Sampler(graph.data.liked, self.training.batch, rng, device)
        trainer = Trainer(sampler, run.reporter, validation)
        stage = Stage(
            f"{self.name} network", self.training.lr, self.training.epochs, self._lengths[0]
        )
        with seeded(run.seed, device):
            return trainer.train(self.network(graph, trainer.train), stage), trainer.chosen


class GraphTransfer(Trained):
    """Any backbone, fused with frozen vectors learned from side information."""

    class Parts(Options):
        backbone: str = "lightgcn"
        """The graph network. Its options apply too."""
        side: str = "attributes"
        """Where the side vectors come from."""
        fusion: str = "cross"
        """How they are joined to the backbone."""

    def __init__(self, settings: Settings) -> None:
        self.choice = self.Parts.pick(settings)
        super().__init__(self.choice.backbone, settings)
        side = lookup(SIDES, self.choice.side, "side")
        self.side = side(side.Config.pick(settings))
        self.fusion = lookup(FUSIONS, self.choice.fusion, "fusion")
        self.fusion_config = self.fusion.Config.pick(settings)
        self.uses |= side.uses

    @property
    def parts(self) -> list[Options]:
        return [self.choice, *super().parts, self.side.config, self.fusion_config]

    def check(self, data: Dataset, run: Run) -> None:
        self.side.check(data)
        super().check(data, run)

    def _fusion(self, graph: Graph, width: int, train: Train) -> Fusion:
        side = at_width(self.side.vectors(graph, width, train), width)
        return self.fusion(self.fusion_config, side, self.training.dim)
