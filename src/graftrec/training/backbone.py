"""A backbone trained alone."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Literal

from graftrec.algorithm import Settings
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.nn.backbones import BACKBONES, Backbone
from graftrec.nn.columns import ColumnShard
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.fusions import Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.network import Network
from graftrec.options import Options, lookup
from graftrec.training.algorithms import NetworkAlgorithm
from graftrec.training.config import SECOND_TRIAL_EMBEDDINGS, SECOND_TRIAL_SOFTMAX, Training
from graftrec.training.distributed import columns_of
from graftrec.training.trainer import Trainer


class BackboneAlgorithm(NetworkAlgorithm):
    """Trains one of `BACKBONES`, with no side and no fusion."""

    class Penalty(Options):
        l2_on: Literal["batch", "all"] = "batch"
        """What `l2` keeps small: the id embeddings of the batch, as in LightGCN's code, or all
        parameters, as in the papers. The latter needs a far lower weight, such as 1e-5."""

    def __init__(self, backbone: str, settings: Settings) -> None:
        self.penalty = self.Penalty.pick(settings)
        self.name = backbone
        self.backbone = lookup(BACKBONES, backbone, "backbone")
        self.backbone_config = self.backbone.Config.pick(settings)
        self.training = Training.over(self.backbone.defaults, settings)
        self.uses = self.backbone.uses
        needs_dots = self.training.loss == "softmax" or self.training.item_lengths != (1,)
        if self.backbone.has_head and needs_dots:
            raise GraftrecError(
                f"{backbone} scores with a small network and not a dot product, so it takes "
                "neither loss=softmax nor item_length.\n  Choose loss=bce or loss=bpr."
            )

    @property
    def parts(self) -> list[Options]:
        return [self.training, self.penalty, self.backbone_config]

    def check(self, data: Dataset) -> None:
        self.backbone.check(data)
        super().check(data)

    def build(self, graph: Graph) -> Backbone:
        return self.backbone(self.backbone_config, graph, self.training.dim)

    def splits_among(self, processes: int) -> bool:
        if self.backbone.is_columnwise and self.training.dim % processes:
            raise GraftrecError(
                f"dim={self.training.dim} cannot be split evenly among {processes} processes."
            )
        return self.backbone.is_columnwise

    def network(
        self, graph: Graph, backbone: Backbone, fusion: Fusion | None, columns: ColumnShard
    ) -> Network:
        loss, l2, dropout = self.training.make_loss(), self.training.l2, self.training.dropout
        network = FusedNetwork(
            graph, deepcopy(backbone), fusion, loss, l2, dropout, self.penalty.l2_on == "all"
        )
        network.keep_only(columns)
        return network

    def _networks(self, graph: Graph, trainer: Trainer) -> Iterator[tuple[Network, Settings]]:
        yield self.network(graph, self.build(graph), None, columns_of(trainer.run)), {}
        given = self.training.model_fields_set
        is_open = trainer.validation is not None and not SECOND_TRIAL_SOFTMAX.keys() & given
        if is_open and self.backbone.is_columnwise and self.training.loss == "softmax":
            # Only linear backbones are quick enough for a second try to be the default.
            tried = SECOND_TRIAL_SOFTMAX | {
                key: value for key, value in SECOND_TRIAL_EMBEDDINGS.items() if key not in given
            }
            [(network, _)] = self.with_settings(tried)._networks(graph, trainer)
            yield network, tried
