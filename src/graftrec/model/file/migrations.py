"""Bringing the scorers and rankers of formats 1 to 3 to the current layout."""

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.model.file.combiner import Tree
from graftrec.model.file.safetensors import need, packed
from graftrec.ranking.features import Reference

_SEGMENTS = {
    "known": "history/warm",
    "new_items": "history/cold",
    "repeats": "history/repeat",
    "new_users": "none/warm",
    "new_both": "none/cold",
}
_FEATURES = {
    "item:fans": "item:user_count",
    "item:loyalty": "item:repeat_rate",
    "item:idle": "item:recency",
    "user:loyalty": "user:repeat_rate",
    "user:idle": "user:recency",
    "pair:place": "pair:items_since",
    "pair:idle": "pair:recency",
}
_CONSTANTS = {
    # They scored the whole catalogue, and twice the usual retrieval comes closest to that.
    "retrieved": 100,
    "ranked": 100,
    "head": 20,
    "own_items": 100,
    "z_limit": 20,
    "log_gain": 10,
    "repeat_weight": 8,
    "faded_away": 1e-4,
    "log_offsets": {
        "item:user_count": 1,
        "item:repeat_rate": 0,
        "item:age": 0.01,
        "item:recency": 0.001,
        "recency": 0.01,
        "scale": 1e-4,
    },
}
"""Formats 2 and 3 kept these in the code."""
_SAMPLE = 1024
"""They took a signal's mean over the whole catalogue."""


def migrate_combiner(tree: Tree, version: int, data: Dataset) -> None:
    """In place, for a file whose dataset has been migrated to `data`."""
    for scorer in tree["scorers"]:
        if scorer["kind"] in ("popularity", "trend"):
            scorer["fields"]["shares"] = scorer["fields"].pop("scores")
        if scorer["kind"] == "content":
            scorer["fields"]["richness"] = 0.25
    old = tree["combine"]
    if old["kind"] == "blend":
        tree["combine"] = _blend(old, tree["scorers"], len(data.items))
        return
    need(old["weights"] == [1])  # No release ever summed two scorers.
    popularity = data.popularity if version == 1 else old["popularity"]
    tree["combine"] = {"kind": "single", "popularity": popularity}


def _blend(old: Tree, scorers: list[Tree], items: int) -> Tree:
    stats = old["activity"]
    signals = {
        name: {
            "scorer": each["scorer"],
            "weight": each["pull"],
            "view": "all" if each["half_life"] is None else "recent",
            "half_life": each["half_life"],
            "kind": {"content": "content", "trend": "trend"}.get(scorers[each["scorer"]]["kind"]),
        }
        for name, each in old["signals"].items()
    }
    return {
        "kind": "blend",
        "signals": signals,
        "rankers": {_SEGMENTS[name]: _ranker(**each) for name, each in old["rankers"].items()},
        "item_stats": {
            "user_count": stats["fans"],
            "repeat_rate": stats["loyalty"],
            "age": stats["age"],
            "recency": stats["idle"],
            "quantiles": {"edges": stats["clock"]["ticks"]},
        },
        "is_warm": old["learned"],
        "cold_items_validated": old["new_items_tried"],
        "reference": packed(Reference.sampled(np.arange(items) < len(old["learned"]), _SAMPLE)),
        "constants": _CONSTANTS,
    }


def _ranker(inputs: list[str], **weights: np.ndarray) -> Tree:
    features = [_FEATURES.get(name, name) for name in inputs]
    return {"kind": "mlp", "fields": {"features": features, **weights}}
