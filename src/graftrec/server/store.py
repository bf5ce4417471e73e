"""The model and the excluded items that are being served, and their replacement."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from graftrec.data.vocabulary import UNKNOWN
from graftrec.io.item_lists import ItemList
from graftrec.model.file.format import read
from graftrec.model.recommender import Recommender
from graftrec.scoring.topk import NO_ITEM
from graftrec.server.settings import ServerSettings
from graftrec.server.snapshots import Watched


class LoadedModel:
    """A model, with plain lookups: one through pandas takes longer than a whole request may."""

    def __init__(self, path: Path) -> None:
        self.model = Recommender(*read(path, mapped=True))
        data = self.model.data
        self.numbers = {text: number for number, text in enumerate(data.items.ids.tolist())}
        self.ids = data.items.of_one_type().as_given(np.arange(len(data.items))).tolist()
        self.titles = None if data.titles is None else data.titles.tolist()

    def user_number(self, user: str | int | None) -> int:
        users = self.model.data.users.ids
        return users.get_loc(user) if user is not None and user in users else UNKNOWN

    def cards(self, items: list[int], scores: list[float]) -> list[dict[str, object]]:
        picks = zip(items, scores, strict=True)
        return [self.card(item) | {"score": score} for item, score in picks if item != NO_ITEM]

    def card(self, item: int) -> dict[str, object]:
        if self.titles is None:
            return {"item": self.ids[item]}
        return {"item": self.ids[item], "title": self.titles[item]}


@dataclass(frozen=True)
class Snapshot:
    """A request is answered from one of these throughout."""

    catalogue: LoadedModel
    in_stock: np.ndarray
    withheld: dict[str, list[int]]
    """The items that are excluded for single users."""

    @classmethod
    def of(cls, catalogue: LoadedModel, exclude: Path | None) -> "Snapshot":
        model = catalogue.model
        in_stock = model.on_offer()
        if exclude is None:
            return cls(catalogue, in_stock, {})
        listed = ItemList.read(exclude, "exclude", model.data)
        withheld: dict[str, list[int]] = {}
        in_stock[listed.shared()] = False
        for user, item in zip(listed.users.tolist(), listed.items.tolist(), strict=True):
            if user and item != UNKNOWN:
                withheld.setdefault(user, []).append(item)
        return cls(catalogue, in_stock, withheld)


class ModelStore:
    def __init__(self, settings: ServerSettings) -> None:
        listed = settings.exclude
        self._model = Watched(settings.model, settings.scratch / "model")
        self._exclude = None if listed is None else Watched(listed, settings.scratch / "exclude")
        self.snapshot = self._snapshot_of(self._model.open(LoadedModel))

    @property
    def problems(self) -> list[str]:
        return [each.problem for each in (self._model, self._exclude) if each and each.problem]

    def refresh(self) -> None:
        if self._model.has_changed():
            self.snapshot = self._snapshot_of(self._model.open(LoadedModel))
        elif self._exclude and self._exclude.has_changed():
            self.snapshot = self._snapshot_of(self.snapshot.catalogue)

    def _snapshot_of(self, catalogue: LoadedModel) -> Snapshot:
        if self._exclude is None:
            return Snapshot.of(catalogue, None)
        return self._exclude.open(partial(Snapshot.of, catalogue))
