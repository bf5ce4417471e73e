"""GraphTransfer's auxiliary feature extraction (Eqs. 9-12, 15)."""

import scipy.sparse as sp
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from graftrec.classic.similarity import Measure, nearest_rows
from graftrec.data.dataset import Dataset
from graftrec.data.features import Features
from graftrec.messages import GraftrecError
from graftrec.nn.graph import Graph
from graftrec.nn.layers import FeatureSum, graph_norm
from graftrec.nn.needs import need_features
from graftrec.nn.sides.towers import TowerNetwork, TowerSide
from graftrec.nn.sparse import SparseMatrix
from graftrec.options import Depth, Width
from graftrec.util.sparse import mean_rows, unit_rows


class AttributeSide(TowerSide):
    """A tower each for users and items, trained so that their dot product predicts a like."""

    class Config(TowerSide.Config):
        side_layers: Depth = 2
        """Graph layers of each tower."""
        side_dim: Width = 64
        """Width of the towers' hidden layers."""
        side_partners: bool = True
        """Whether a user's tower also reads the mean features of their items, and an item's those
        of its users. A tower with no table of its own always does. The paper's do not."""
        similarity: Measure = "cosine"
        """How users, and items, are compared by their interactions, where they have no links."""
        threshold: float = Field(default=0.3, ge=0, le=1)
        """The least similarity that makes an edge, the paper's epsilon."""
        side_shrink: NonNegativeFloat = 3
        """Added to the similarity's denominator, so that one shared partner makes no edge. The
        paper has none."""
        neighbours: PositiveInt = 50
        """The most edges that a user or item keeps."""
        side_average: bool = True
        """Divide each node's edge weights by their sum; false gives Eq. 12 as printed."""

    uses = frozenset({"user", "item", "user link", "item link"})

    def check(self, data: Dataset) -> None:
        if not any(x is not None and x.nnz for x in (data.user_links, data.item_links)):
            need_features(data, "GraphTransfer")

    def towers(self, graph: Graph, width: int) -> TowerNetwork:
        return Towers(self.config, graph, width)


class Towers(TowerNetwork):
    """The users' tower and the items'."""

    def __init__(self, config: AttributeSide.Config, graph: Graph, width: int) -> None:
        super().__init__(config, graph)
        data, user_links, item_links = graph.data, graph.links("user"), graph.links("item")
        users = _inputs(data.user_features, user_links)
        items = _inputs(data.item_features, item_links)
        if users is None and items is None:
            raise GraftrecError(
                "GraphTransfer learns from features or links, and no link joins two users or two "
                "items that have liked events.\n  Check their ids, or choose --model lightgcn."
            )
        self.users = Tower(config, data.liked, users, items, user_links, width)
        self.items = Tower(config, data.liked.T.tocsr(), items, users, item_links, width)

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.users(), self.items()


def _inputs(features: Features | None, links: sp.csr_array | None) -> sp.csr_array | None:
    """Each node's feature tokens, and a token for each node that it is linked with."""
    blocks = [] if features is None else [features.matrix]
    blocks += [] if links is None else [unit_rows(links)]
    return sp.hstack(blocks, format="csr") if blocks else None


class Tower(nn.Module):
    """An MLP over features (Eq. 9), then graph layers over linked or similar nodes (Eq. 12)."""

    def __init__(
        self,
        config: AttributeSide.Config,
        partners: sp.csr_array,
        own: sp.csr_array | None,
        of_partners: sp.csr_array | None,
        links: sp.csr_array | None,
        width: int,
    ) -> None:
        super().__init__()
        dim = config.side_dim
        self.inputs = nn.ModuleList([] if own is None else [FeatureSum(own, dim)])
        if of_partners is not None and (config.side_partners or own is None):
            self.inputs.append(PartnerMean(partners, FeatureSum(of_partners, dim)))
        self.mlp = nn.Sequential(graph_norm(dim), nn.ReLU(), nn.Linear(dim, dim))
        self.graph_layers = nn.ModuleList()
        if config.side_layers:
            similar = SparseMatrix(tower_graph(config, partners, links))
            for _ in range(config.side_layers):
                norm = graph_norm(dim, scale=0.1)  # So that the layer starts near the identity.
                self.graph_layers.append(
                    nn.Sequential(similar, nn.Linear(dim, dim), norm, nn.ReLU())
                )
        # Signed outputs let scores reach 0; small ones start them near the targets.
        self.last = nn.Linear(dim, width)
        nn.init.normal_(self.last.weight, std=(dim * width) ** -0.5)
        nn.init.zeros_(self.last.bias)

    def forward(self) -> Tensor:
        nodes = self.mlp(sum(each() for each in self.inputs))
        for layer in self.graph_layers:
            # Without the first term, the layers blur the features, and the tower ranks worse.
            nodes = nodes + layer(nodes)
        return self.last(nodes)


class PartnerMean(nn.Module):
    """For each node, the mean of the embeddings that `embed` gives its partners."""

    def __init__(self, partners: sp.csr_array, embed: nn.Module) -> None:
        super().__init__()
        self.mean, self.embed = SparseMatrix(mean_rows(partners)), embed

    def forward(self) -> Tensor:
        return self.mean(self.embed())


def tower_graph(
    config: AttributeSide.Config, partners: sp.csr_array, links: sp.csr_array | None = None
) -> sp.csr_array:
    """Self-loops, and the links or else edges between nodes of similar partners (Eqs. 10, 11)."""
    if links is None:
        links = nearest_rows(
            partners, config.neighbours, config.similarity, config.threshold, config.side_shrink
        )
    graph = links + sp.eye_array(partners.shape[0])
    return mean_rows(graph) if config.side_average else graph
