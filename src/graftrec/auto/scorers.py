"""The scorers that `auto` can draw on: when each applies, what it costs, and how it is fitted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graftrec.classic import spectral, walks
from graftrec.data.dataset import Dataset
from graftrec.ranking.features import Signal
from graftrec.scoring import PopularityScorer, Scorer, TrendScorer

RECENT = 6
"""The half-life, in items, of a history's recent view."""
FEWEST_FOR_VECTORS = 20
"""With fewer users or items, trained or spectral vectors are noise."""

Fit = Callable[[Dataset, np.random.Generator], Scorer]


@dataclass(frozen=True)
class ScorerSpec:
    pull: float
    fit: Fit | None = None
    """None for those that have options: EASE and the network."""
    needs: str | None = None
    seconds: Callable[[Dataset], float] = lambda data: 0
    """A rough estimate, for two cores."""
    has_recent_view: bool = False


def _trend(half_life: float, data: Dataset, rng: np.random.Generator) -> Scorer:
    return TrendScorer.of(data, half_life)


def _walk_seconds(data: Dataset) -> float:
    paths = np.minimum(np.diff(data.liked.indptr), walks.MAX_PATHS).astype(float)
    return 4e-9 * (paths @ paths) + 4e-5 * len(data.active_items)


def _vector_seconds(data: Dataset, per_like: float, per_node: float) -> float:
    tokens = 0 if data.item_features is None else data.item_features.matrix.nnz
    nodes = len(data.active_users) + len(data.active_items)
    return per_like * (data.liked.nnz + 4 * tokens) + per_node * nodes


DEFAULT_SCORERS = {
    "popularity": ScorerSpec(0.3, lambda data, rng: PopularityScorer(data.demand)),
    "trend": ScorerSpec(0.5, partial(_trend, 0.05), "times"),
    "trend-short": ScorerSpec(0.3, partial(_trend, 0.01), "times"),
    "trend-long": ScorerSpec(0.2, partial(_trend, 0.2), "times"),
    "walk": ScorerSpec(0.7, walks.walk, seconds=_walk_seconds),
    "attributes": ScorerSpec(
        0.4,
        spectral.attributes,
        "a user table",
        partial(_vector_seconds, per_like=5e-7, per_node=1e-5),
    ),
    "appeal": ScorerSpec(0.4, spectral.appeal, "an item table"),
    "ease": ScorerSpec(2, has_recent_view=True),
    "content": ScorerSpec(
        0.7,
        spectral.content,
        "an item table",
        partial(_vector_seconds, per_like=5e-7, per_node=3e-5),
    ),
    "sequence": ScorerSpec(
        0.4, walks.sequence, "times", lambda data: 1.5e-6 * data.liked.nnz, has_recent_view=True
    ),
    "spectral": ScorerSpec(
        0.5, spectral.spectral, "more data", partial(_vector_seconds, per_like=1e-6, per_node=3e-5)
    ),
    # Its estimate covers the few epochs without which it is of no use.
    "network": ScorerSpec(
        1,
        None,
        "more data",
        partial(_vector_seconds, per_like=3e-6, per_node=1e-4),
        has_recent_view=True,
    ),
}
"""In the order that they are fitted, which is roughly that of gain per second."""


def applies(name: str, data: Dataset) -> bool:
    fewest = min(len(data.active_users), len(data.active_items))
    return {
        None: True,
        "times": data.events.has_times,
        "a user table": data.user_features is not None and len(data.active_users) > 1,
        "an item table": data.item_features is not None,
        "more data": fewest >= FEWEST_FOR_VECTORS,
    }[DEFAULT_SCORERS[name].needs]


def signals_of(names: Iterable[str], has_times: bool) -> dict[str, Signal]:
    """For scorers that are listed in the order of `names`."""
    signals = {}
    for at, name in enumerate(names):
        spec = DEFAULT_SCORERS[name]
        signals[name] = Signal(at, spec.pull)
        if has_times and spec.has_recent_view:
            signals[f"{name}-recent"] = Signal(at, 0.3, RECENT)
    return signals
