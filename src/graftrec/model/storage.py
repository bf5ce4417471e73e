"""The model file. docs/model-file.md describes it; a change of layout needs a new version."""

from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from graftrec.data.dataset import Dataset
from graftrec.data.events import Events
from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.ids import Vocabulary
from graftrec.data.rules import Rules
from graftrec.files import PathLike, replacing
from graftrec.messages import GraftrecError
from graftrec.model.archive import NotAnArchiveError, read_archive, write_archive
from graftrec.model.card import ModelCard
from graftrec.scoring import SCORERS, Scorer

FORMAT_VERSION = 1


class Contents(NamedTuple):
    card: ModelCard
    data: Dataset
    scorers: list[Scorer]
    weights: list[float]


def write(path: PathLike, contents: Contents) -> None:
    card, data, scorers, weights = contents
    kinds = {scorer: kind for kind, scorer in SCORERS.items()}
    tree = {
        "format_version": FORMAT_VERSION,
        "card": card.model_dump(mode="json"),
        "rules": data.rules.model_dump(mode="json"),
        "users": _fields(data.users),
        "items": _fields(data.items),
        "titles": data.titles,
        "events": _fields(data.events),
        "user_features": _pack_features(data.user_features),
        "item_features": _pack_features(data.item_features),
        "scorers": [{"kind": kinds[type(each)], "fields": _fields(each)} for each in scorers],
        "combine": {"kind": "sum", "weights": weights},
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
        return _unpack(tree)
    except GraftrecError:
        raise
    except OSError as error:
        raise GraftrecError(f"cannot read {path}: {error}") from error
    except (NotAnArchiveError, KeyError, TypeError, ValueError) as error:
        raise GraftrecError(f"{path} is not a graftrec model, or is damaged.") from error


def _unpack(tree: dict[str, Any]) -> Contents:
    data = Dataset(
        users=Vocabulary(**tree["users"]),
        items=Vocabulary(**tree["items"]),
        events=Events(**tree["events"]),
        rules=Rules(**tree["rules"]),
        user_features=_unpack_features(tree["user_features"]),
        item_features=_unpack_features(tree["item_features"]),
        titles=tree["titles"],
    )
    scorers = [SCORERS[each["kind"]](**each["fields"]) for each in tree["scorers"]]
    return Contents(ModelCard(**tree["card"]), data, scorers, tree["combine"]["weights"])


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _pack_features(features: Features | None) -> dict[str, Any] | None:
    if features is None:
        return None
    encoders = [encoder.model_dump(mode="json") for encoder in features.encoders]
    return {"encoders": encoders, "matrix": features.matrix}


def _unpack_features(tree: dict[str, Any] | None) -> Features | None:
    if tree is None:
        return None
    return Features(tuple(ColumnEncoder(**each) for each in tree["encoders"]), tree["matrix"])
