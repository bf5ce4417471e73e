"""The part of the model file that holds the scorers, and the rankers over them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from graftrec.messages import GraftrecError, quote
from graftrec.model.file.safetensors import packed
from graftrec.ranking.blend import Blend
from graftrec.ranking.combiner import Combiner, Single
from graftrec.ranking.features import Constants, Reference, Signal
from graftrec.ranking.rankers import RANKERS
from graftrec.scoring import SCORERS, Scorer
from graftrec.scoring.index import VectorIndex
from graftrec.scoring.item_stats import ItemStats, TimeQuantiles

Tree = dict[str, Any]
_SCORERS, _RANKERS = "graftrec.scoring.SCORERS", "graftrec.ranking.rankers.RANKERS"


def pack_scorer(scorer: Scorer) -> Tree:
    own = {field.name: getattr(scorer, field.name) for field in fields(scorer)}
    own = {key: _packed_field(value) for key, value in own.items()}
    return {"kind": _kind_of(scorer, SCORERS, _SCORERS), "fields": own}


def unpack_scorer(tree: Tree) -> Scorer:
    own = {key: _unpacked_field(value) for key, value in tree["fields"].items()}
    return _class_of(tree, SCORERS, _SCORERS)(**own)


def pack_combiner(combiner: Combiner) -> Tree:
    rest = {x.name: packed(getattr(combiner, x.name)) for x in fields(combiner)[1:]}
    if isinstance(combiner, Blend):
        rest["rankers"] = {
            segment: {"kind": _kind_of(ranker, RANKERS, _RANKERS), "fields": packed(ranker)}
            for segment, ranker in combiner.rankers.items()
        }
    return {
        "scorers": [pack_scorer(each) for each in combiner.scorers],
        "combine": {"kind": "blend" if isinstance(combiner, Blend) else "single", **rest},
    }


def unpack_combiner(tree: Tree) -> Combiner:
    scorers, rest = [unpack_scorer(each) for each in tree["scorers"]], dict(tree["combine"])
    if {"single": Single, "blend": Blend}[rest.pop("kind")] is Single:
        return Single(scorers, **rest)
    stats = rest["item_stats"]
    rest |= {
        "signals": {name: Signal(**each) for name, each in rest["signals"].items()},
        "rankers": {
            segment: _class_of(each, RANKERS, _RANKERS)(**each["fields"])
            for segment, each in rest["rankers"].items()
        },
        "item_stats": ItemStats(**stats | {"quantiles": TimeQuantiles(**stats["quantiles"])}),
        "reference": Reference(**rest["reference"]),
        "constants": Constants(**rest["constants"]),
    }
    return Blend(scorers, **rest)


def _packed_field(value: Any) -> Any:
    if isinstance(value, Scorer):
        return {"scorer": pack_scorer(value)}
    if isinstance(value, VectorIndex):
        return {"index": [value.centroids, value.cells, value.probes]}
    return packed(value)


def _unpacked_field(value: Any) -> Any:
    match value:
        case {"scorer": dict(inner)}:
            return unpack_scorer(inner)
        case {"index": list(parts)}:
            return VectorIndex(*parts)
    return value


def _kind_of(part: object, registry: Mapping[str, type], where: str) -> str:
    if kinds := [kind for kind, each in registry.items() if each is type(part)]:
        return kinds[0]
    name = type(part).__name__
    raise GraftrecError(
        f"a model with a {name} cannot be saved until that class has a name in the file.\n"
        f'  Register it here, and wherever the model is opened: {where}["my-name"] = {name}'
    )


def _class_of(tree: Tree, registry: Mapping[str, Any], where: str) -> Any:
    if tree["kind"] not in registry:
        raise GraftrecError(
            f"the model needs a part of the kind {quote(tree['kind'])}, or is damaged.\n"
            f"  If that is a class of your own, add it to {where} before opening the model."
        )
    return registry[tree["kind"]]
