"""IMP-GCN (Liu et al., 2021). GraphTransfer Eq. 6 matches neither its paper nor its code."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.options import Depth, Options, Width


class IMPGCN(Backbone):
    """LightGCN whose deeper layers pass messages only within groups of like-minded users."""

    class Config(Options):
        layers: Depth = 3
        """Hops to smooth over."""
        groups: Width = 3
        """Groups of users. Items belong to all of them."""
        recursion: Literal["code", "paper"] = "code"
        """With S_g the graph of group g, layer k is S sum_g S_g (I + S_g)^(k-2) in the authors'
        code, and sum_g S_g^k in their paper."""

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.config = config
        self.users = graph.users
        self.smooth = graph.normalized(self_loops=False)
        # No gradient passes an argmax, so this keeps its random weights, as in the authors' code.
        self.grouping = nn.Sequential(
            nn.Linear(dim, dim, bias=False),
            nn.LeakyReLU(0.2),
            nn.Linear(dim, config.groups, bias=False),
        ).requires_grad_(False)

    def forward(self, nodes: Tensor) -> Tensor:
        if self.config.layers == 0:
            return nodes
        first = self.smooth(nodes)
        total = nodes + first
        if self.config.layers > 1:
            members = self.members(nodes, first)
            # S_g E0 takes each member's row from S E0, so only the item half is computed again.
            states = [self._first_within(group, nodes, first) for group in members]
            deeper = self._as_in_code if self.config.recursion == "code" else self._as_in_paper
            total = total + deeper(members, states)
        return total / (self.config.layers + 1)

    @torch.no_grad()
    def members(self, nodes: Tensor, first: Tensor) -> Tensor:
        """(groups, nodes, 1): whether each node is in each group."""
        group = self.grouping((nodes + first)[: self.users]).argmax(dim=1)
        users = F.one_hot(group, self.config.groups).T.to(nodes.dtype)
        return F.pad(users, (0, len(nodes) - self.users), value=1.0)[:, :, None]

    def _first_within(self, group: Tensor, nodes: Tensor, first: Tensor) -> Tensor:
        is_member = group[: self.users]
        items = self.smooth.block(nodes[: self.users] * is_member, transpose=True)
        return torch.cat([first[: self.users] * is_member, items])

    def _as_in_paper(self, members: Tensor, states: list[Tensor]) -> Tensor:
        """The sum of layers 2 and up, given each S_g E0."""
        layers = []
        for group, state in zip(members, states, strict=True):
            for _ in range(self.config.layers - 1):
                state = self.smooth(state) * group
                layers.append(state)
        return sum(layers[1:], layers[0])

    def _as_in_code(self, members: Tensor, states: list[Tensor]) -> Tensor:
        layers = []
        for group, state in zip(members, states, strict=True):
            layers.append(state)
            for _ in range(self.config.layers - 2):
                state = state + self.smooth(state) * group
                layers.append(state)
        return self.smooth(sum(layers[1:], layers[0]))
