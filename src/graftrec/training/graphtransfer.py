"""GraphTransfer's two stages (Algorithm 1): train and freeze a side, then fuse it."""

from collections.abc import Iterator
from typing import Self

from graftrec.data.dataset import Dataset
from graftrec.method import Settings
from graftrec.nn.backbones import Backbone
from graftrec.nn.fusions import FUSIONS, Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.sides import SIDES
from graftrec.nn.sides.side import at_width
from graftrec.options import Options, lookup
from graftrec.training.loop import Trainer
from graftrec.training.trained import Trained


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

    def with_settings(self, settings: Settings) -> Self:
        return type(self)({**self.settings, **settings})

    def check(self, data: Dataset) -> None:
        self.side.check(data)
        super().check(data)

    def _fusions(
        self, graph: Graph, backbone: Backbone, trainer: Trainer
    ) -> Iterator[tuple[Fusion, Settings]]:
        side = at_width(self.side.vectors(graph, backbone.out_dim, trainer.train), backbone.out_dim)
        configs = [self.fusion_config]
        if trainer.validation is not None and not self.fusion_config.model_fields_set:
            configs += [self.fusion.Config.pick(each) for each in self.fusion.alternatives]
        for config in configs:
            yield self.fusion(config, side, backbone.dim), config.model_dump()
