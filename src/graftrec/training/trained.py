"""A backbone trained alone."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError
from graftrec.method import Method, Run, Settings, Trial
from graftrec.nn.backbones import BACKBONES, Backbone
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.fusions import Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.network import Stage, Vectors
from graftrec.options import Options, lookup
from graftrec.scoring import Scorer
from graftrec.training.config import BPR_DEFAULTS, Training
from graftrec.training.devices import find_device, seeded
from graftrec.training.handover import hand_over
from graftrec.training.loop import Trainer
from graftrec.training.sampling import Sampler


class Trained(Method):
    def __init__(self, backbone: str, settings: Settings) -> None:
        self.name = backbone
        self.backbone = lookup(BACKBONES, backbone, "backbone")
        self.backbone_config = self.backbone.Config.pick(settings)
        for_loss = BPR_DEFAULTS if settings.get("loss") == "bpr" else {}
        self.training = Training.pick({**self.backbone.defaults, **for_loss, **settings})
        self.uses = self.backbone.uses

    @property
    def parts(self) -> list[Options]:
        return [self.training, self.backbone_config]

    def with_settings(self, settings: Settings) -> Self:
        return type(self)(self.name, {**self.settings, **settings})

    def check(self, data: Dataset) -> None:
        self.backbone.check(data)
        if min(len(data.active_users), len(data.active_items)) < 2:
            raise GraftrecError(
                "a trained model needs at least two users and two items with liked events.\n"
                "  Add events, or choose --model popular."
            )

    def tune(self, validation: Validation, run: Run) -> Trial:
        best, allowed = None, run.seconds_left
        for vectors, chosen in self._train(validation.train, run, validation):
            scores = {
                power: validation.of_vectors(*vectors.with_item_length(power))
                for power in self.training.item_lengths
            }
            power = max(scores, key=scores.__getitem__)
            if best is not None and scores[power] <= best.score:
                break
            scorer = partial(
                hand_over, validation.train, vectors.with_item_length(power), self.uses
            )
            best = Trial({**chosen, "item_length": power}, scores[power], scorer)
            if run.seconds_left < 0.3 * allowed:
                break
        assert best is not None
        return best

    def fit(self, data: Dataset, run: Run) -> Scorer:
        [(vectors, _)] = self._train(data, run, None)
        return hand_over(data, vectors.with_item_length(self.training.item_lengths[0]), self.uses)

    def _train(
        self, data: Dataset, run: Run, validation: Validation | None
    ) -> Iterator[tuple[Vectors, Settings]]:
        """Train each candidate; yield its vectors and the options that were chosen for it."""
        graph, device = Graph(data.active()), find_device(run.device)
        rng = np.random.default_rng(run.seed)
        sampler = Sampler(graph.data.liked, self.training.batch, rng, device)
        trainer = Trainer(sampler, run, validation, self.training.patience)
        training = self.training
        with seeded(run.seed, device):
            backbone = self.backbone(self.backbone_config, graph, training.dim)
            for fusion, tried in self._fusions(graph, backbone, trainer):
                network = FusedNetwork(
                    graph,
                    deepcopy(backbone),
                    fusion,
                    training.make_loss(),
                    training.l2,
                    training.dropout,
                )
                label = " ".join([self.name, *(f"{key}={value}" for key, value in tried.items())])
                stage = Stage(label, training.lr, training.epochs, training.item_lengths[0])
                yield trainer.train(network, stage), {**trainer.chosen, **tried}

    def _fusions(
        self, graph: Graph, backbone: Backbone, trainer: Trainer
    ) -> Iterator[tuple[Fusion | None, Settings]]:
        """The fusions to try, each with its options. Without validation there is exactly one."""
        yield None, {}
