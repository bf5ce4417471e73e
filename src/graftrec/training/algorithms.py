"""What the methods that train a network share: tuning, the final fit and the hand-over."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

from graftrec.algorithm import FitContext, Settings, SingleScorerAlgorithm, Trial
from graftrec.classic.fold_in import scorer_of_active
from graftrec.data.anchors import anchors_of, with_anchor_tokens
from graftrec.data.dataset import Dataset
from graftrec.evaluation.search import ParamRange
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError
from graftrec.nn.graph import Graph
from graftrec.nn.network import Network, TrainSpec, Vectors
from graftrec.scoring import Scorer
from graftrec.training.config import Training
from graftrec.training.devices import find_device, plain_memory_errors, seeded
from graftrec.training.distributed import columns_of
from graftrec.training.trainer import Trainer
from graftrec.training.validator import Validator


class NetworkAlgorithm(SingleScorerAlgorithm):
    name: str
    training: Training

    @abstractmethod
    def __init__(self, name: str, settings: Settings) -> None: ...

    @abstractmethod
    def _networks(self, graph: Graph, trainer: Trainer) -> Iterator[tuple[Network, Settings]]:
        """The networks to try, each with its options. Without validation there is exactly one."""

    @property
    def axes(self) -> list[ParamRange]:
        layers = self.settings.get("layers")
        return self.training.axes + (
            [ParamRange.around("layers", layers, (1, 2, 3, 4))] if layers else []
        )

    def with_settings(self, settings: Settings) -> Self:
        return type(self)(self.name, {**self.settings, **settings})

    def check(self, data: Dataset) -> None:
        if min(len(data.active_users), len(data.active_items)) < 2:
            raise GraftrecError(
                "a trained model needs at least two users and two items with liked events.\n"
                "  Add events, or choose --model popular."
            )

    def memory(self, data: Dataset) -> float:
        """Weights, their gradients and moments, the layers' outputs, and the handed-over arrays."""
        nodes = len(data.active_users) + len(data.active_items)
        return super().memory(data) + 4 * self.training.dim * (8 * nodes + sum(data.shape))

    def tune(self, validation: Validation, run: FitContext) -> Trial:
        best, allowed = None, run.seconds_left
        train = with_item_anchors(validation.train, self.uses)
        validator = Validator(validation, find_device(run.device), columns_of(run))
        for vectors, chosen in self._train(train, run, validation):
            scores = {
                power: validator(vectors.with_item_length(power))
                for power in self.training.item_lengths
            }
            power = max(scores, key=scores.__getitem__)
            if best is not None and scores[power] <= best.score:
                break
            scorer = partial(_to_scorer, train, vectors.with_item_length(power), self.uses)
            best = Trial({**chosen, "item_length": power}, scores[power], scorer)
            if run.seconds_left < 0.3 * allowed:
                break
        assert best is not None
        return best

    def fit(self, data: Dataset, run: FitContext) -> Scorer:
        data = with_item_anchors(data, self.uses)
        [(vectors, _)] = self._train(data, run, None)
        return _to_scorer(data, vectors.with_item_length(self.training.item_lengths[0]), self.uses)

    def _train(
        self, data: Dataset, run: FitContext, validation: Validation | None
    ) -> Iterator[tuple[Vectors, Settings]]:
        """Train each candidate; yield its vectors and the options that were chosen for it."""
        graph, training = Graph(data.active()), self.training
        trainer = Trainer.from_graph(graph, training, run, validation)
        with seeded(run.seed, find_device(run.device)), plain_memory_errors():
            for network, tried in self._networks(graph, trainer):
                label = " ".join([self.name, *(f"{key}={value}" for key, value in tried.items())])
                stage = TrainSpec(label, training.lr, training.epochs, training.item_lengths)
                yield trainer.train(network, stage), {**trainer.chosen, **tried}


def with_item_anchors(data: Dataset, uses: frozenset[str]) -> Dataset:
    """With the items' embeddings among their tokens, for a network that `uses` the item table."""
    if not (data.item_embeddings and "item" in uses):
        return data
    return replace(data, item_features=with_anchor_tokens(data.item_features, data.item_embeddings))


def _to_scorer(data: Dataset, trained: Vectors, uses: frozenset[str]) -> Scorer:
    scorer = scorer_of_active(data, trained.users, trained.items, uses, trained.head)
    return replace(scorer, anchors=anchors_of(data.item_features))
