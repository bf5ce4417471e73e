"""The model file. docs/model-file.md describes it; a change of layout needs a new version."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.ids import Vocabulary
from graftrec.data.rules import Rules
from graftrec.files import PathLike, replacing
from graftrec.messages import GraftrecError
from graftrec.model.archive import NotAnArchiveError, read_archive, write_archive
from graftrec.model.card import ModelCard
from graftrec.scoring import SCORERS, Blend, Combiner, Sum
from graftrec.scoring.activity import Activity, Clock
from graftrec.scoring.ranker import Ranker
from graftrec.scoring.sheet import Signal

FORMAT_VERSION = 2


class Contents(NamedTuple):
    card: ModelCard
    data: Dataset
    combiner: Combiner
    retired: pd.Index


def write(path: PathLike, contents: Contents) -> None:
    card, data, combiner, retired = contents
    kinds = {scorer: kind for kind, scorer in SCORERS.items()}
    combine = _packed(combiner)
    scorers = zip(combiner.scorers, combine.pop("scorers"), strict=True)
    tree = {
        "format_version": FORMAT_VERSION,
        "card": _packed(card),
        **{x.name: _packed(getattr(data, x.name)) for x in fields(data) if x.name != "texts"},
        "retired": retired,
        "scorers": [{"kind": kinds[type(each)], "fields": packed} for each, packed in scorers],
        "combine": {"kind": "blend" if isinstance(combiner, Blend) else "sum", **combine},
    }
    with replacing(path) as scratch:
        write_archive(scratch, tree)


def read(path: PathLike) -> Contents:
    path = Path(path).expanduser()
    if not path.is_file():
        raise GraftrecError(f"there is no model file {path}. Make one with graftrec fit.")
    try:
        tree = read_archive(path)
        if tree["format_version"] > FORMAT_VERSION:
            raise GraftrecError(
                f"{path} is in format {tree['format_version']}, and this graftrec reads up to "
                f"{FORMAT_VERSION}. Upgrade graftrec."
            )
        return _unpack(_from_format_1(tree) if tree["format_version"] == 1 else tree)
    except GraftrecError:
        raise
    except OSError as error:
        raise GraftrecError(f"cannot read {path}: {error}") from error
    except (NotAnArchiveError, KeyError, TypeError, ValueError) as error:
        raise GraftrecError(f"{path} is not a graftrec model, or is damaged.") from error


def _from_format_1(tree: dict[str, Any]) -> dict[str, Any]:
    """Its events had no weights or quantities, and its scorers counted a repeat once."""
    blank = np.full(len(tree["events"]["user"]), np.nan, np.float32)
    tree["events"] |= {"weight": blank, "quantity": blank}
    tree["rules"] |= {"use_strength": False, "quantity_col": "none"}
    tree["combine"]["popularity"] = _unpack_data(tree).popularity
    return tree | {"retired": pd.Index([], dtype="str")}


def _packed(node: Any) -> Any:
    """Records as plain mappings, down to their arrays."""
    match node:
        case BaseModel():
            return node.model_dump(mode="json")
        case dict():
            return {key: _packed(each) for key, each in node.items()}
        case list() | tuple():
            return [_packed(each) for each in node]
    if is_dataclass(node):
        return {field.name: _packed(getattr(node, field.name)) for field in fields(node)}
    return node


def _unpack(tree: dict[str, Any]) -> Contents:
    scorers = [SCORERS[each["kind"]](**each["fields"]) for each in tree["scorers"]]
    combine = tree["combine"]
    kind = {"sum": Sum, "blend": Blend}[combine.pop("kind")]
    if kind is Blend:
        activity = combine["activity"]
        combine["activity"] = Activity(**activity | {"clock": Clock(**activity["clock"])})
        for key, record in (("signals", Signal), ("rankers", Ranker)):
            combine[key] = {name: record(**each) for name, each in combine[key].items()}
    card, data = ModelCard(**tree["card"]), _unpack_data(tree)
    return Contents(card, data, kind(scorers, **combine), tree["retired"])


def _unpack_data(tree: dict[str, Any]) -> Dataset:
    return Dataset(
        users=Vocabulary(**tree["users"]),
        items=Vocabulary(**tree["items"]),
        events=Events(**tree["events"]),
        rules=Rules(**tree["rules"]),
        user_features=_unpack_features(tree["user_features"]),
        item_features=_unpack_features(tree["item_features"]),
        titles=tree["titles"],
    )


def _unpack_features(tree: dict[str, Any] | None) -> Features | None:
    if tree is None:
        return None
    return Features(tuple(ColumnEncoder(**each) for each in tree["encoders"]), tree["matrix"])
