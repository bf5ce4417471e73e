"""Training a sequence model on the one loop, and turning it into a scorer."""

from functools import partial
from typing import Self

import numpy as np

from graftrec.algorithm import FitContext, Settings, SingleScorerAlgorithm, Trial
from graftrec.classic.ridge import embed_cold_items
from graftrec.data.anchors import anchors_of
from graftrec.data.dataset import Dataset
from graftrec.evaluation.search import ParamRange
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError
from graftrec.nn.backbones.backbone import check_heads
from graftrec.nn.fusions import Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.network import TrainSpec, Vectors
from graftrec.nn.sequential import SEQUENTIAL
from graftrec.options import Options, lookup
from graftrec.scoring import Scorer, TransformerScorer
from graftrec.training.algorithms import with_item_anchors
from graftrec.training.config import Training
from graftrec.training.devices import find_device, plain_memory_errors, seeded
from graftrec.training.trainer import Trainer

REFINING = 3
"""Going on from the validated weights takes this many times fewer epochs than starting anew."""
NEW_ITEM_EVENTS = 50_000
"""But learning the items that validation withheld takes about 200 steps, or this many events."""


class SequentialAlgorithm(SingleScorerAlgorithm):
    """A network that predicts the next item."""

    uses = frozenset({"item"})
    predicts_next_item = True

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.kind = name, lookup(SEQUENTIAL, name, "sequence model")
        self.config = self.kind.Config.pick(settings)
        check_heads(self.config.dim, self.config.heads)
        self.training = Training(patience=self.config.patience)

    @property
    def parts(self) -> list[Options]:
        return [self.config]

    @property
    def axes(self) -> list[ParamRange]:
        rates = (round(self.config.lr * x, 6) for x in (0.4, 2.5))
        return [
            ParamRange.around("l2", self.config.l2, (0.03, 0.1, 0.3)),
            ParamRange.around("lr", self.config.lr, rates),
        ]

    def with_settings(self, settings: Settings) -> Self:
        return type(self)(self.name, {**self.settings, **settings})

    def check(self, data: Dataset) -> None:
        if np.diff(data.with_sessions_as_users().liked.indptr).max() < 2:
            raise GraftrecError(
                f"{self.name} learns which item follows which, and no user has two.\n"
                "  Add events, or choose --model popular."
            )

    def memory(self, data: Dataset) -> float:
        """The item vectors with their gradients, moments and average."""
        return super().memory(data) + 4 * self.config.dim * 8 * len(data.active_items)

    def tune(self, validation: Validation, run: FitContext) -> Trial:
        train = with_item_anchors(validation.train, self.uses)
        vectors, trainer = self._train(train, run, validation)
        scorer = partial(self._to_scorer, train, vectors)
        return Trial(trainer.chosen, trainer.validator(vectors), scorer)

    def fit(self, data: Dataset, run: FitContext) -> Scorer:
        data = with_item_anchors(data, self.uses)
        return self._to_scorer(data, self._train(data, run, None)[0])

    def refine(self, data: Dataset, run: FitContext, earlier: Scorer, rows: np.ndarray) -> Scorer:
        assert isinstance(earlier, TransformerScorer) and self.config.epochs is not None
        items = np.where(rows[:, None] >= 0, earlier.items[rows], 0) + earlier.centre
        fewest = int(np.clip(NEW_ITEM_EVENTS / len(data.events), 3, 30))
        epochs = max(-(-self.config.epochs // REFINING), fewest)
        shorter = self.with_settings({"epochs": epochs})
        start = Vectors(items[:0], items[data.active_items], encoder=earlier.weights)
        data = with_item_anchors(data, self.uses)
        return self._to_scorer(data, shorter._train(data, run, None, start)[0])

    def _fusion(self, graph: Graph, trainer: Trainer) -> Fusion | None:
        """The fusion with a trained side, which GraphTransfer supplies."""
        return None

    def _train(
        self,
        data: Dataset,
        run: FitContext,
        validation: Validation | None,
        start: Vectors | None = None,
    ) -> tuple[Vectors, Trainer]:
        graph, config = Graph(data.active()), self.config
        trainer = Trainer.from_graph(graph, self.training, run, validation)
        with seeded(run.seed, find_device(run.device)), plain_memory_errors():
            network = self.kind(config, graph, trainer.sampler.rng, self._fusion(graph, trainer))
            if validation is not None:
                network.asked = np.searchsorted(data.active_users, validation.users)
            if start is not None and start.encoder is not None:
                network.start_from(start.items, start.encoder)
            return trainer.train(network, TrainSpec(self.name, config.lr, config.epochs)), trainer

    def _to_scorer(self, data: Dataset, trained: Vectors) -> Scorer:
        assert trained.encoder is not None
        centre = trained.items.mean(axis=0)
        items = embed_cold_items(
            data.item_features, len(data.items), data.active_items, trained.items - centre
        )
        parts = *items, trained.encoder, self.config.heads, centre
        return TransformerScorer(*parts, anchors=anchors_of(data.item_features)).with_index()
