"""The scorers that `auto` tries by default: when each applies, what it costs, and its signals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from graftrec.algorithm import Settings, SingleScorerAlgorithm
from graftrec.auto.defaults import Purpose
from graftrec.classic.baskets import BasketCooccurrence, BasketEase, BasketPopular
from graftrec.classic.closed_form import GoalTrend, Popular, Trend
from graftrec.classic.content import Appeal, Attributes, Content
from graftrec.classic.ease import BalancedEase
from graftrec.classic.gfcf import GFCF
from graftrec.classic.kernel_ridge import KernelRidge
from graftrec.classic.links import ItemLinks, UserLinks
from graftrec.classic.neighbours import MAX_PATHS, RP3beta, Transitions, WindowCooccurrence
from graftrec.data.dataset import Dataset
from graftrec.messages import quote
from graftrec.ranking.features import Signal, View
from graftrec.scoring import EmbeddingScorer, Scorer
from graftrec.scoring.scores import EXACT_ITEMS
from graftrec.training.models import graph_network
from graftrec.training.sequential import SequentialAlgorithm

FEWEST_FOR_VECTORS = 20
"""With fewer users or items, trained or spectral vectors are noise."""
CORE_ITEMS = 42_000
"""Scorers with a vector for each item learn this many of the most popular. Items beyond them have
too few likes to learn a vector from, and the neighbourhood scorers cover them."""
NETWORK_DEFAULTS = {"epochs": 6, "patience": 2, "lr": 0.1, "temperature": 0.15, "negatives": 1024}
"""For the default network. On validation rows of four data sets, three times as many epochs made it
up to 5% better alone, and the blend no better. Setting the temperature spares it a second trial."""
_OTHER_NETWORKS = {"epochs": 20, "patience": 3, "temperature": 0.15}
"""For `--set network=NAME`. They keep their own learning rates, and so get more epochs."""
HALF_LIVES: dict[str, tuple[View, float | None]] = {
    "": ("all", None),
    "recent": ("recent", 6),
    "last": ("last", 0.7),
    "last-few": ("last", 4),
    "cart": ("cart", None),
}
"""The views of a history, and how fast each fades, by the suffix that they give a signal's name."""


@dataclass(frozen=True)
class Needs:
    """Which of the things that scorers need a log has."""

    data: Dataset
    purpose: Purpose

    def __contains__(self, need: str | None) -> bool:
        data, purpose = self.data, self.purpose
        return {
            None: True,
            "times, or a log of sessions": data.events.has_times or purpose.sessions,
            "times or an order": data.events.has_times or purpose.predicts_next,
            "validation on the next item": purpose.predicts_next,
            "baskets": purpose.carts,
            "a goal": data.rules.goal is not None,
            "user links": data.user_links is not None,
            "item links": data.item_links is not None,
            "item embeddings": len(data.item_embeddings) > 0,
            "two item embeddings": len(data.item_embeddings) > 1,
            "three item embeddings": len(data.item_embeddings) > 2,
            "a user table": data.user_features is not None and len(data.active_users) > 1,
            "an item table": data.item_features is not None,
            "more data": min(len(data.active_users), len(data.active_items)) >= FEWEST_FOR_VECTORS,
        }[need]


@dataclass(frozen=True)
class ScorerSpec:
    """How `auto` fits one scorer, and which signals it takes from it."""

    build: Callable[[Settings], SingleScorerAlgorithm]
    weights: Mapping[str, float] = field(
        default_factory=lambda: {"": 1.0, "recent": 0.3, "last": 0.5, "cart": 0.5}
    )
    """`Signal.weight`, for each of the views in HALF_LIVES that it has a signal for."""
    needs: str | None = None
    seconds: Callable[[Dataset], float] = lambda data: 0
    """A rough estimate of a fit on two cores, for a budget."""
    max_items: int | None = None
    max_likes: int | None = None
    """Beyond this it learns from a sample of the users, and still serves them all."""
    kind: str | None = None
    """`Signal.kind`."""
    source: str | None = None
    """The side information without which it could not exist, such as "item" for the item table."""

    def of_scorer(self, scorer: Scorer) -> "ScorerSpec":
        """With the names of the embeddings that the fitted `scorer` reads in its source."""
        if not isinstance(scorer, EmbeddingScorer):
            return self
        return replace(self, source=f"{self.source} {', '.join(map(quote, scorer.columns))}")

    def signals(self, name: str, position: int) -> dict[str, Signal]:
        signals = {}
        for suffix, weight in self.weights.items():
            view, half_life = HALF_LIVES[suffix]
            signal = Signal(position, weight, view, half_life, self.kind)
            signals[f"{name}-{suffix}" if suffix else name] = signal
        return signals


def _trend(half_life: float, weight: float) -> ScorerSpec:
    needs = "times, or a log of sessions"
    return ScorerSpec(lambda _: Trend({"half_life": half_life}), {"": weight}, needs, kind="trend")


def _embedding(first: int, last: int | None, needs: str) -> ScorerSpec:
    return ScorerSpec(
        lambda _: KernelRidge({"first": first, "last": last}),
        {"": 0.7, "last": 0.3, "cart": 0.5},
        needs,
        partial(_seconds, 1e-6, 5e-5),
        kind="embedding",
        source="item embedding",
    )


def _network(settings: Settings) -> SingleScorerAlgorithm:
    name = settings["network"]
    defaults = NETWORK_DEFAULTS if name == "lightgcn-features" else _OTHER_NETWORKS
    return graph_network(name, {**defaults, **settings})


def _walk_seconds(data: Dataset) -> float:
    paths = np.minimum(np.diff(data.liked.indptr), MAX_PATHS).astype(float)
    return 4e-9 * (paths @ paths) + 1e-5 * len(data.active_items)


def _seconds(per_like: float, per_node: float, data: Dataset) -> float:
    tokens = 0 if data.item_features is None else data.item_features.matrix.nnz
    nodes = len(data.active_users) + min(len(data.active_items), CORE_ITEMS)
    return per_like * (data.liked.nnz + 4 * tokens) + per_node * nodes


DEFAULT_SCORERS = {
    "popularity": ScorerSpec(Popular, {"": 0.3}),
    "trend": _trend(0.05, 0.5),
    "trend-short": _trend(0.01, 0.3),
    "trend-long": _trend(0.2, 0.2),
    "goal-trend": ScorerSpec(
        lambda _: GoalTrend({"half_life": 0.3}), {"": 1}, "a goal", source="event types"
    ),
    "user-links": ScorerSpec(
        UserLinks, {"": 0.4}, "user links", kind="user link", source="user links"
    ),
    "item-links": ScorerSpec(
        ItemLinks,
        {"": 0.5, "last": 0.3, "cart": 0.5},
        "item links",
        kind="item link",
        source="item links",
    ),
    "walk": ScorerSpec(RP3beta, {"": 0.7, "last": 0.3}, seconds=_walk_seconds),
    "attributes": ScorerSpec(
        Attributes,
        {"": 0.4},
        "a user table",
        partial(_seconds, 5e-7, 1e-5),
        CORE_ITEMS,
        source="user",
    ),
    "appeal": ScorerSpec(Appeal, {"": 0.4}, "an item table", source="item"),
    "ease": ScorerSpec(
        BalancedEase, {"": 2, "recent": 0.3, "last": 0.5, "last-few": 0.5, "cart": 0.5}
    ),
    "basket-popularity": ScorerSpec(BasketPopular, {"cart": 0.5}, "baskets"),
    "basket-pairs": ScorerSpec(BasketCooccurrence, {"cart": 1.5}, "baskets", _walk_seconds),
    "basket-ease": ScorerSpec(lambda _: BasketEase({"ease_l2": 2.5}), {"cart": 3}, "baskets"),
    "content": ScorerSpec(
        Content,
        {"": 0.7, "last": 0.3, "cart": 0.5},
        "an item table",
        partial(_seconds, 5e-7, 3e-5),
        kind="content",
        source="item",
    ),
    # Each has its own weight, since an embedding of text may say far more than one of pictures.
    "embedding": _embedding(0, 1, "item embeddings"),
    "embedding-2": _embedding(1, 2, "two item embeddings"),
    "embedding-3": _embedding(2, None, "three item embeddings"),
    "sequence": ScorerSpec(
        WindowCooccurrence,
        {"": 0.4, "recent": 0.3, "last": 1, "last-few": 1},
        "times or an order",
        partial(_seconds, 1.5e-6, 0),
    ),
    "transitions": ScorerSpec(
        Transitions,
        {"last": 4, "last-few": 1},
        "validation on the next item",
        partial(_seconds, 1e-6, 0),
    ),
    "spectral": ScorerSpec(GFCF, {"": 0.5}, "more data", partial(_seconds, 1e-6, 3e-5), CORE_ITEMS),
    # Its estimate covers the few epochs without which it is of no use.
    "network": ScorerSpec(
        _network,
        {"": 1, "recent": 0.3, "last": 0.3, "last-few": 0.3, "cart": 0.5},
        "more data",
        partial(_seconds, 3e-6, 1e-4),
        CORE_ITEMS,
        max_likes=4_000_000,
    ),
    "sasrec": ScorerSpec(
        lambda settings: SequentialAlgorithm("sasrec", {"patience": 3, **settings}),
        {"": 6},
        "validation on the next item",
        partial(_seconds, 6e-5, 0),
        EXACT_ITEMS,
        max_likes=1_500_000,
    ),
}
"""In the order that they are fitted, which is roughly that of gain per second. The weights were
set by hand from the rankers' weights on validation rows of the benchmarks' splits."""
