"""The model and the excluded items that are being served, and their reloading."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from graftrec.data.forgotten import id_key
from graftrec.data.vocabulary import UNKNOWN
from graftrec.io.item_lists import ItemList
from graftrec.messages import GraftrecError, log, quote
from graftrec.model.file.format import Contents, read
from graftrec.model.pipeline import Pipeline, Recommendations
from graftrec.model.posted import PostedEvents
from graftrec.model.recommender import Recommender
from graftrec.ranking.explain import Explainer
from graftrec.scoring.topk import NO_ITEM
from graftrec.server.exclusions import check_exclude_file, is_open_for_writing
from graftrec.server.pipelines import Pipelines
from graftrec.server.schemas import ListRequest
from graftrec.store.reading import EventReader

POLL_SECONDS = 0.2
T = TypeVar("T")
Check = Callable[[Path, Path | None], None]
"""Given a new copy of a file and the last good one, it raises an error if the new one is bad."""


class UnknownItemError(GraftrecError):
    """The item that a request is about is not in the model."""


class LoadedModel:
    """A model, with plain lookups: one through pandas takes longer than a whole request may."""

    def __init__(self, path: Path) -> None:
        self.model = Recommender(*read(path, mapped=True))
        self.description, data = self.model.description, self.model.data
        self.item_numbers = {text: number for number, text in enumerate(data.items.ids.tolist())}
        self.ids = data.items.of_one_type().as_given(np.arange(len(data.items))).tolist()
        self.titles = None if data.titles is None else data.titles.tolist()
        starts = np.searchsorted(data.events.user, np.arange(len(data.users) + 1, dtype=np.int32))
        self._event_counts = np.diff(starts)
        with path.open("rb") as file:
            version = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        fitted_at = self.model.card.fitted_at
        self.stamp = {"version": version, "fitted_at": fitted_at and f"{fitted_at:%FT%TZ}"}
        """What every answer says of the model."""
        self.file_state: str | None = None
        self.positions = data.updates.posted.positions
        self.posted = PostedEvents(self.model.card, data)
        self.reader = EventReader(data, self.model.card.summary, self.item_numbers)
        self.combiner = self.model.combiner
        """The model's own, until trends have been recounted with the store's events."""
        self.erased: frozenset[int] = frozenset()
        """The keys of the store's erased users that this model has yet to forget."""
        self.updated = self.contents
        """With the store's events, as of the last request for an audience."""
        self.pipelines = Pipelines(self.contents)
        self.user_number("")  # The first lookup builds a hash table.

    @property
    def contents(self) -> Contents:
        return Contents(self.model.card, self.model.data, self.combiner, self.model.retired)

    def pipeline(self, request: ListRequest) -> tuple[Pipeline, list[str]]:
        """The pipeline with this request's options, and any notes on its rules."""
        ruled, notes = self.pipelines.with_rules(request.rules)
        combiner = self.combiner
        explainer = Explainer(self.model.data, combiner) if request.why else None
        return replace(ruled, combiner=combiner, k=request.depth, explainer=explainer), notes

    def item_number(self, item: str) -> int:
        if (number := self.item_numbers.get(item)) is None:
            raise UnknownItemError(f"the model does not know the item {quote(item)}.")
        return number

    def user_number(self, user: str | int | None) -> int:
        users = self.model.data.users.ids
        if user is None or user not in users or (self.erased and id_key(str(user)) in self.erased):
            return UNKNOWN
        return users.get_loc(user)

    def event_count(self, user: str | int | None) -> int:
        number = self.user_number(user)
        return 0 if number == UNKNOWN else self._event_counts[number]

    def known_items(self, ids: Iterable[str] | None) -> list[int]:
        return [self.item_numbers[each] for each in ids or () if each in self.item_numbers]

    def to_json(self, lists: Recommendations) -> list[list[dict[str, object]]]:
        """Ranked lists as a response shows them."""
        found = [
            [self.item_json(x) | {"score": y} for x, y in zip(*row, strict=True) if x != NO_ITEM]
            for row in zip(lists.top.items.tolist(), lists.top.scores.tolist(), strict=True)
        ]
        if lists.reasons is not None:
            for picks, reasons in zip(found, lists.reasons, strict=True):
                for pick, reason in zip(picks, reasons, strict=False):
                    pick["why"] = reason
        return found

    def item_json(self, item: int) -> dict[str, object]:
        if self.titles is None:
            return {"item": self.ids[item]}
        return {"item": self.ids[item], "title": self.titles[item]}


@dataclass(frozen=True)
class Snapshot:
    """A model with its exclusions. A request uses one throughout, whatever is reloaded."""

    loaded: LoadedModel
    available: np.ndarray
    """For each item, whether it is neither retired nor excluded for everyone."""
    excluded_per_user: dict[str, list[int]]
    """Item numbers, by the user's id."""

    @cached_property
    def limited_to(self) -> np.ndarray | None:
        """`available`, unless every item is."""
        return None if self.available.all() else self.available

    @classmethod
    def from_model(cls, loaded: LoadedModel, exclude: Path | None) -> "Snapshot":
        available = loaded.model.on_offer()
        if exclude is None:
            return cls(loaded, available, {})
        listed = ItemList.read(exclude, "exclude", loaded.model.data)
        available[listed.shared()] = False
        per_user: dict[str, list[int]] = {}
        for user, item in zip(listed.users.tolist(), listed.items.tolist(), strict=True):
            if user and item != UNKNOWN:
                per_user.setdefault(user, []).append(item)
        return cls(loaded, available, per_user)


class _UnfinishedError(GraftrecError):
    """A file that may become good with no further change, and so is tried again."""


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
    opened: str | None = None
    """The states in which the file was last tried, last seen and last read with success."""

    def has_changed(self) -> bool:
        """Whether the file is new, and has stood still since the last call."""
        before, self._seen = self._seen, self.state()
        return self._seen == before != self._tried

    def open(self, read: Callable[[Path], T], in_use: T | None, check: Check | None = None) -> T:
        """Read the file. If it is bad, `problem` says why, and the last good copy serves.

        `in_use` is the previous result, if that still holds for the copy that it was read from.
        """
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.folder.with_suffix(".lock")):
            state = self._tried = self.state()
            good, problem = next(self.folder.glob("*/*"), None), None
            if good is None or good.parent.name != state:  # Or it has passed its checks already.
                try:
                    result = self._copy_and_read(state, good, read, check)
                except GraftrecError as error:
                    if good is None:
                        raise
                    problem = str(error)
                    self._tried = None if isinstance(error, _UnfinishedError) else state
                else:
                    self.problem, self.opened = None, state
                    return result
            if in_use is None or good.parent.name != self.opened:
                in_use = read(good)
            self.problem, self.opened = problem, good.parent.name
            return in_use

    def _copy_and_read(
        self, state: str, good: Path | None, read: Callable[[Path], T], check: Check | None
    ) -> T:
        """The copy takes the place of the good one only once it has been read."""
        copy = self.folder.with_suffix(".new") / self.path.name
        try:
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(self.path, copy)
            if check is not None:
                check(copy, good)
            if self.state() != state:
                raise _UnfinishedError(f"{self.path} changed while it was read.")
            result = read(copy)
            copy.parent.rename(self.folder / state)
        except GraftrecError as error:
            error.args = (str(error).replace(str(copy), str(self.path)),)
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or repr(error)
            raise GraftrecError(f"cannot read {self.path}: {cause}.") from error
        finally:
            copy.unlink(missing_ok=True)
        if good is not None:
            shutil.rmtree(good.parent)
        return result

    def state(self) -> str:
        try:
            about = self.path.stat()
        except OSError:
            return "missing"
        return f"{about.st_ino}-{about.st_size}-{about.st_mtime_ns}-{about.st_ctime_ns}"


class ModelLoader:
    """The current snapshot, which `refresh` replaces when a file changes."""

    def __init__(
        self,
        model: Path,
        exclude: Path | None,
        scratch: Path,
        warm_up: Callable[[Snapshot], None] = lambda _: None,
    ) -> None:
        """`warm_up` gets each model before any request does."""
        self.model_file, self._warm_up = WatchedFile(model, scratch / "model"), warm_up
        self._exclude = None if exclude is None else WatchedFile(exclude, scratch / "exclude")
        self.snapshot = self._with_model(None)

    @property
    def problems(self) -> list[str]:
        return [each.problem for each in (self.model_file, self._exclude) if each and each.problem]

    def refresh(self) -> None:
        changed = next((x for x in (self.model_file, self._exclude) if x and x.has_changed()), None)
        if changed is None:
            return
        try:
            if changed is self.model_file:
                self.snapshot = self._with_model(self.snapshot.loaded)
            else:
                self.snapshot = self._with_exclusions(self.snapshot.loaded, self.snapshot)
        except Exception as error:  # What is loaded can go on serving, whatever went wrong.
            log.exception("could not reload")
            changed.problem = f"cannot take up {changed.path}: {error}"

    def _with_model(self, in_use: LoadedModel | None) -> Snapshot:
        loaded = self.model_file.open(LoadedModel, in_use)
        loaded.file_state = self.model_file.opened
        self._warm_up(snapshot := self._with_exclusions(loaded, None))
        return snapshot

    def _with_exclusions(self, loaded: LoadedModel, in_use: Snapshot | None) -> Snapshot:
        if (watched := self._exclude) is None:
            return Snapshot.from_model(loaded, None)

        def check(copy: Path, good: Path | None) -> None:
            # A writer that only appends may keep the file open for good.
            is_rewritten = good is not None and not copy.read_bytes().startswith(good.read_bytes())
            if is_rewritten and is_open_for_writing(watched.path):
                raise _UnfinishedError(f"{watched.path} is still being written.")
            check_exclude_file(loaded.model.data, copy, good)

        return watched.open(partial(Snapshot.from_model, loaded), in_use, check)
