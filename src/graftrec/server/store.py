"""The model and the excluded items that are being served, and their replacement."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from graftrec.data.vocabulary import UNKNOWN
from graftrec.io.item_lists import ItemList
from graftrec.messages import GraftrecError
from graftrec.model.file.format import read
from graftrec.model.recommender import Recommender
from graftrec.scoring.topk import NO_ITEM


class LoadedModel:
    """A model, with plain lookups: one through pandas takes longer than a whole request may."""

    def __init__(self, path: Path) -> None:
        self.model = Recommender(*read(path, mapped=True))
        data = self.model.data
        self.item_numbers = {text: number for number, text in enumerate(data.items.ids.tolist())}
        self.ids = data.items.of_one_type().as_given(np.arange(len(data.items))).tolist()
        self.titles = None if data.titles is None else data.titles.tolist()

    def user_number(self, user: str | int | None) -> int:
        users = self.model.data.users.ids
        return users.get_loc(user) if user is not None and user in users else UNKNOWN

    def to_json(self, items: list[int], scores: list[float]) -> list[dict[str, object]]:
        picks = zip(items, scores, strict=True)
        return [self.item_json(item) | {"score": score} for item, score in picks if item != NO_ITEM]

    def item_json(self, item: int) -> dict[str, object]:
        if self.titles is None:
            return {"item": self.ids[item]}
        return {"item": self.ids[item], "title": self.titles[item]}


@dataclass(frozen=True)
class Snapshot:
    """A request is answered from one of these throughout."""

    loaded: LoadedModel
    available: np.ndarray
    excluded_per_user: dict[str, list[int]]
    """The items that are excluded for single users."""

    @classmethod
    def from_model(cls, loaded: LoadedModel, exclude: Path | None) -> "Snapshot":
        model = loaded.model
        available = model.on_offer()
        if exclude is None:
            return cls(loaded, available, {})
        listed = ItemList.read(exclude, "exclude", model.data)
        excluded_per_user: dict[str, list[int]] = {}
        available[listed.shared()] = False
        for user, item in zip(listed.users.tolist(), listed.items.tolist(), strict=True):
            if user and item != UNKNOWN:
                excluded_per_user.setdefault(user, []).append(item)
        return cls(loaded, available, excluded_per_user)


T = TypeVar("T")


@dataclass
class WatchedFile:
    """A file that may be replaced or overwritten at any time, read through a private copy.

    Workers map the same copy, and so share its memory. Mapping the user's own file would crash
    them when someone copied another over it.
    """

    path: Path
    folder: Path
    """It holds the last good copy, in a folder that is named by the file's state."""
    problem: str | None = None
    """Why the file as it now stands is not in use."""
    _tried: str | None = None
    _seen: str | None = None

    def has_changed(self) -> bool:
        """Only once it has stood still between two looks, since it may be half written."""
        before, self._seen = self._seen, self._state()
        return self._seen == before != self._tried

    def open(self, read: Callable[[Path], T]) -> T:
        """Read the file. If it is bad, `problem` says why, and the last good copy is read."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder.with_suffix(".lock")):
            self._tried = self._state()
            copy = self.folder / self._tried / self.path.name
            try:
                if not copy.exists():
                    copy.parent.mkdir(exist_ok=True)
                    shutil.copyfile(self.path, copy)
                result, self.problem = read(copy), None
            except (GraftrecError, MemoryError, OSError) as error:
                shutil.rmtree(copy.parent, ignore_errors=True)
                self.problem = self._described(error, copy)
                if (good := next(self.folder.glob("*/*"), None)) is None:
                    raise GraftrecError(self.problem) from error
                return read(good)
            for older in set(self.folder.iterdir()) - {copy.parent}:
                shutil.rmtree(older, ignore_errors=True)
            return result

    def _state(self) -> str:
        try:
            about = self.path.stat()
        except OSError:
            return "missing"
        return f"{about.st_ino}-{about.st_size}-{about.st_mtime_ns}-{about.st_ctime_ns}"

    def _described(self, error: Exception, copy: Path) -> str:
        if isinstance(error, GraftrecError):
            return str(error).replace(str(copy), str(self.path))
        return f"cannot read {self.path}: {getattr(error, 'strerror', None) or 'out of memory'}."


class ModelStore:
    def __init__(self, model: Path, exclude: Path | None, scratch: Path) -> None:
        self._model = WatchedFile(model, scratch / "model")
        self._exclude = None if exclude is None else WatchedFile(exclude, scratch / "exclude")
        self.snapshot = self._snapshot_of(self._model.open(LoadedModel))

    @property
    def problems(self) -> list[str]:
        return [each.problem for each in (self._model, self._exclude) if each and each.problem]

    def refresh(self) -> None:
        if self._model.has_changed():
            self.snapshot = self._snapshot_of(self._model.open(LoadedModel))
        elif self._exclude and self._exclude.has_changed():
            self.snapshot = self._snapshot_of(self.snapshot.loaded)

    def _snapshot_of(self, loaded: LoadedModel) -> Snapshot:
        if self._exclude is None:
            return Snapshot.from_model(loaded, None)
        return self._exclude.open(partial(Snapshot.from_model, loaded))
