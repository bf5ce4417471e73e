"""Our reading of ATGCF (Ma et al., 2022), whose paper and code we could not find."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

from graftrec.nn.backbones.atgcn import AttendedFeatures
from graftrec.nn.backbones.ngcf import NGCF
from graftrec.nn.graph import Graph
from graftrec.options import Depth


class ATGCF(AttendedFeatures):
    """Our reading of ATGCF: ATGCN's feature attention, then NGCF's layers."""

    class Config(AttendedFeatures.Config):
        layers: Depth = 2
        """NGCF's layers, which are concatenated with layer 0."""

    defaults: ClassVar[Mapping[str, float]] = {**AttendedFeatures.defaults, "lr": 0.008}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.propagate = NGCF(NGCF.Config(layers=config.layers), graph, 2 * dim)

    def forward(self, nodes: Tensor) -> Tensor:
        return self.propagate(self.layer_0(nodes))
