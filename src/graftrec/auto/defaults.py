"""The features that each segment's ranker is given, and its weights before any validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.ranking.blend import Blend
from graftrec.ranking.candidates import SEGMENTS, Segment
from graftrec.ranking.features import Constants, Reference, Signal
from graftrec.ranking.rankers import LinearRanker, Ranker
from graftrec.scoring import AppealScorer, Scorer
from graftrec.scoring.item_stats import ItemStats

LIFT = 3.0
"""The log of how much likelier a user's best items are than their average one. Trained rankers
have about this on the benchmarks' splits."""
MEAN_SAMPLE = 64
"""Items that a signal's mean is taken over. That puts its scaled scores within about 0.02."""
_FEWEST_COLD_ITEMS = 10
"""A floor under `Blend.cold_items_validated`, for a tiny catalogue."""
_WEIGHTS_FOR_COLD_ITEMS = {"content": 1.6, "embedding": 1.6, "item link": 1.0, "spectral": 0.3}
"""By kind, in place of the signals' own; chosen on validation rows of the cold-items splits."""
_BESIDE_A_CART = 0.25
"""The factor on the weight of a signal that reads the history. It is a prior, set by hand."""
_FOR_CARTS = ("ease", "network")
"""The only signals that read the history behind a cart."""
_FOR_A_GOAL = {"goal:conversion": 1.0, "pair:strength": 0.3}
"""An item of the history starts out as likely as its type of event is to lead to the goal."""
_BIASES = {"warm": 0, "cold": -1, "repeat": 2}
"""In log-odds: a cold item is less likely than a warm one, and a repeat more. Set by hand."""


@dataclass(frozen=True)
class Purpose:
    """Which kinds of list a blend is fitted for."""

    next_item: bool = False
    """Whether every list for a user with a history predicts their next item."""
    live: bool = False
    """Whether a history that is happening now has rankers of its own, for the next item."""
    carts: bool = False
    """Whether carts have rankers of their own."""
    sessions: bool = False
    """Whether the users are sessions, whose rows are taken to be in the order of arrival."""

    @property
    def predicts_next(self) -> bool:
        """Whether any ranker is for the next item."""
        return self.next_item or self.live

    def has(self, mode: str) -> bool:
        return {"next": self.live, "cart": self.carts}.get(mode, True)

    def is_for_next_item(self, mode: str) -> bool:
        return mode == "next" or (mode == "history" and self.next_item)


def default_blend(
    data: Dataset, scorers: list[Scorer], signals: dict[str, Signal], purpose: Purpose
) -> Blend:
    """A blend whose rankers are the priors, with only those of `signals` that they read."""
    rankers: dict[str, Ranker] = {
        name: _prior(segment, data, scorers, signals, purpose)
        for name, segment in SEGMENTS.items()
        if purpose.has(segment.mode)
    }
    read = {"popularity"}.union(*(ranker.sources for ranker in rankers.values()))
    return Blend(
        scorers,
        {name: signal for name, signal in signals.items() if name in read},
        rankers,
        cold_items_validated=max(_FEWEST_COLD_ITEMS, len(data.active_items) // 20),
        **catalogue_of(data),
    )


def catalogue_of(data: Dataset) -> dict[str, Any]:
    """The fields of a blend that describe the items as they were fitted."""
    is_warm = data.popularity > 0
    rates = [] if data.rules.goal is None else data.conversion_rates.tolist()
    return {
        "item_stats": ItemStats.from_dataset(data),
        "is_warm": is_warm,
        "reference": Reference.sampled(is_warm, MEAN_SAMPLE),
        "constants": Constants(conversion_rates=rates),
    }


def _prior(
    segment: Segment,
    data: Dataset,
    scorers: list[Scorer],
    signals: dict[str, Signal],
    purpose: Purpose,
) -> LinearRanker:
    is_next = purpose.is_for_next_item(segment.mode)
    has_history, is_cold = segment.mode != "none", segment.items == "cold"
    views = {"all", "last"} if is_next else {"all", "recent"} if data.events.has_times else {"all"}
    views = {"all", "cart"} if segment.mode == "cart" else views
    shares = {}
    for name, signal in signals.items():
        scorer = scorers[signal.scorer]
        suits = scorer.reads_item_features if is_cold else not isinstance(scorer, AppealScorer)
        # A model of the next item adds little to a list for a whole period, and is slow to serve.
        suits &= is_next or name != "sasrec" or purpose.next_item or not purpose.live
        # A random split hides items between their neighbours in the file, unlike the future.
        suits &= is_next or data.events.has_times or name != "sequence"
        suits &= (
            segment.mode != "cart"
            or name in _FOR_CARTS
            or signal.view == "cart"
            or not scorer.reads_history
        )
        if suits and signal.view in views and (has_history or not scorer.reads_history):
            shares[name] = signal.weight
            if is_cold and signal.view == "all":
                shares[name] = _WEIGHTS_FOR_COLD_ITEMS.get(signal.kind or name, signal.weight)
            if segment.mode == "cart" and signal.view == "all" and scorer.reads_history:
                shares[name] *= _BESIDE_A_CART
            # With no history, attributes and links are all that is personal.
            is_personal = scorer.reads_attributes or signal.kind == "user link"
            shares[name] *= 10 if is_personal and not has_history and not is_cold else 1

    lift = (LIFT / 3 if segment.items == "repeat" else LIFT) / (sum(shares.values()) or 1)
    weights = {f"{name}:z": lift * share for name, share in shares.items()}
    if not is_cold:
        # Friends' likes already follow popularity. Its logarithm beside them fits the tail better,
        # but cost new users 1.5% of NDCG@10 on Last.fm's validation rows.
        linked = [x for x in shares if signals[x].kind == "user link" and not has_history]
        weights |= {f"{name}:log": 0 for name in linked or shares}
        weights |= {f"{x}:gap": 0 for x in shares if scorers[signals[x].scorer].gives_logits}
    if has_history:
        # EASE shrinks the scores of users that it was fitted on, so its scale would mislead.
        personal = (name for name in shares if scorers[signals[name].scorer].reads_history)
        weights |= {f"{name}:scale": 0 for name in personal if not name.startswith("ease")}
        weights |= _statistics(segment, data.events.has_times, is_next)
    bias = _BIASES[segment.items] - np.log(len(data.active_items))
    if segment.items == "repeat" and data.rules.goal is not None:
        weights |= _FOR_A_GOAL | ({"pair:recency": -0.7} if "pair:recency" in weights else {})
        bias = -3
    return LinearRanker(list(weights), np.array([*weights.values(), bias], np.float32))


def _statistics(segment: Segment, has_times: bool, is_next: bool) -> dict[str, float]:
    """The features that come from no scorer, with their prior weights."""
    weights = {"user:size": 0.0} | ({"user:cart_size": 0.0} if segment.mode == "cart" else {})
    # A history that is happening now has no times of its own.
    has_own_times = has_times and segment.mode != "next"
    if segment.items != "cold":
        weights |= {"item:user_count": 0}
        weights |= {"item:age": 0, "item:recency": 0} if has_times else {}
        weights |= {"user:recency": 0} if has_own_times and segment.mode != "cart" else {}
    if segment.items == "repeat":
        weights |= {"pair:strength": 1, "item:repeat_rate": 0, "user:repeat_rate": 0}
        weights |= {"pair:items_since": -0.2, "pair:recency": 0} if has_own_times else {}
        weights |= {"pair:steps_since": -0.2} if is_next else {}
    return weights
