"""What each part's ranker is told, and what it believes before it has seen validation rows."""

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.ranking.blend import SEGMENTS, Blend
from graftrec.ranking.features import Signal
from graftrec.ranking.rankers import Ranker
from graftrec.scoring import AppealScorer, Scorer
from graftrec.scoring.item_stats import ItemStats

LIFT = 3.0
"""The log of how much likelier a user's best items are than their average one."""
_FEWEST_NEW_ITEMS = 10
_PULLS_FOR_NEW_ITEMS = {"content": 1.6, "spectral": 0.3}
_UNSTEADY = ("ease", "ease-recent")
"""EASE shrinks the scores of users that it was fitted on, so its scale would mislead for others."""


def default_blend(data: Dataset, scorers: list[Scorer], signals: dict[str, Signal]) -> Blend:
    rankers = {part: _prior(part, data, scorers, signals) for part in SEGMENTS}
    tried = max(_FEWEST_NEW_ITEMS, len(data.active_items) // 20)
    return Blend(scorers, signals, rankers, ItemStats.of(data), data.popularity > 0, tried)


def _prior(part: str, data: Dataset, scorers: list[Scorer], signals: dict[str, Signal]) -> Ranker:
    has_history, kind = SEGMENTS[part]
    pulls = {}
    for name, signal in signals.items():
        scorer = scorers[signal.scorer]
        suits = (
            scorer.reads_item_features if kind == "new" else not isinstance(scorer, AppealScorer)
        )
        if suits and (has_history or not scorer.reads_history):
            # With no history, attributes are all that is personal.
            pulls[name] = signal.pull * (10 if scorer.reads_attributes and not has_history else 1)
    if kind == "new":
        pulls = {name: _PULLS_FOR_NEW_ITEMS.get(name, pull) for name, pull in pulls.items()}
    lift = LIFT / 3 if kind == "own" else LIFT
    weights = {f"{name}:z": lift * pull / sum(pulls.values()) for name, pull in pulls.items()}
    weights |= {f"{name}:log": 0 for name in pulls if kind != "new"}
    if has_history:
        steady = [
            x for x in pulls if scorers[signals[x].scorer].reads_history and x not in _UNSTEADY
        ]
        weights |= {f"{name}:scale": 0 for name in steady} | _facts(kind, data)
    bias = {"known": 0, "new": -1, "own": 2}[kind] - np.log(len(data.active_items))
    return Ranker.of_weights(list(weights), np.array([*weights.values(), bias]))


def _facts(kind: str, data: Dataset) -> dict[str, float]:
    facts = {"user:size": 0.0}
    if kind != "new":
        facts |= {"item:fans": 0, "item:age": 0, "item:idle": 0, "user:idle": 0}
    if kind == "own":
        facts |= {"pair:strength": 1, "pair:place": -0.2, "pair:idle": 0}
        facts |= {"item:loyalty": 0, "user:loyalty": 0}
    needs_times = () if data.events.has_times else ("age", "idle", "place")
    return {name: weight for name, weight in facts.items() if not name.endswith(needs_times)}
