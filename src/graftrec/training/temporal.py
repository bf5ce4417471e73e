"""A temporal network, alone or fused with its own earlier states (GraphTransfer Eq. 26)."""

from collections.abc import Iterator
from typing import Any, Literal

from graftrec.algorithm import Settings
from graftrec.data.dataset import Dataset
from graftrec.evaluation.search import ParamRange
from graftrec.messages import GraftrecError
from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.graph import Graph
from graftrec.nn.needs import need_times
from graftrec.nn.network import Network
from graftrec.nn.temporal import TEMPORAL, Setup
from graftrec.options import Options, lookup
from graftrec.training.algorithms import NetworkAlgorithm, fusion_axes, fusion_configs
from graftrec.training.config import Training
from graftrec.training.trainer import Trainer


class TemporalAlgorithm(NetworkAlgorithm):
    class Fusing(Options):
        fusion: Literal["none", "cross"] = "none"
        """With cross, a node's scores are pulled towards those of its last active time."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.kind = name, lookup(TEMPORAL, name, "temporal model")
        self.config, self.fusing = self.kind.Config.pick(settings), self.Fusing.pick(settings)
        self.weights = CrossFusion.Config.pick(settings) if self.fusing.fusion == "cross" else None
        self.training = Training.over(self.kind.defaults, settings)
        if self.kind.only_loss not in (None, self.training.loss):
            raise GraftrecError(f"{name} has a loss of its own: loss={self.kind.only_loss}.")
        if self.training.dropout:
            raise GraftrecError(f"{name} does not hide id vectors, so dropout must be 0.")

    @property
    def parts(self) -> list[Options]:
        return [self.training, self.config, self.fusing, *([self.weights] if self.weights else [])]

    @property
    def axes(self) -> list[ParamRange]:
        return (fusion_axes(CrossFusion, self.weights) if self.weights else []) + super().axes

    def unfused(self) -> tuple[str, Settings] | None:
        return (
            (self.name, self.with_settings({"fusion": "none"}).settings) if self.weights else None
        )

    def check(self, data: Dataset) -> None:
        need_times(data, self.name)
        super().check(data)

    def _networks(self, graph: Graph, trainer: Trainer) -> Iterator[tuple[Network, Settings]]:
        training = self.training
        candidates: list[Any] = [None]
        if self.weights:
            candidates = fusion_configs(CrossFusion, self.weights, trainer)
        for weights in candidates:
            setup = Setup(training.dim, training.make_loss(), training.l2, training.batch, weights)
            yield self.kind(self.config, graph, setup), weights.model_dump() if weights else {}
