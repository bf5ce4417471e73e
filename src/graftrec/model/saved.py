"""Changing a model's file in place, so that no other writer's change is lost."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from graftrec.data.forgotten import erasure_keys
from graftrec.data.updates import Updates
from graftrec.io.item_lists import read_user_ids
from graftrec.messages import GraftrecError, note
from graftrec.model.erasing import delete_copies
from graftrec.model.file.format import check_model_output, read
from graftrec.model.recommender import Recommender, load
from graftrec.model.updating import with_changes_since, with_store
from graftrec.store.databases import Database, find_database, store_beside
from graftrec.store.event_store import EventStore
from graftrec.util.files import check_output, lock
from graftrec.util.paths import PathLike


def update(
    path: PathLike,
    output: PathLike | None = None,
    *,
    append: bool = False,
    store: PathLike | None = None,
    **changes: Any,
) -> Recommender:
    """`Recommender.update` on a saved model, written back in place unless `output` is given.

    It first takes in the events and erasures of a server's `store`, which is a postgresql://
    address, an SQLite file or "none". The default is the file beside the model, if there is one.
    """
    source, output = Path(path).expanduser(), Path(output or path).expanduser()
    database = find_database(store or store_beside(source, output))
    if database is None and all(each is None for each in changes.values()):
        raise GraftrecError(
            "nothing to update. Give --events, --users, --items, links, --retire, --forget or "
            "--store."
        )
    check_output(output, *changes.values())
    # Without the lock, the later of two updates at once would undo the earlier.
    with lock(output):
        model, forgotten = load(source), []
        if changes.get("forget") is not None:
            forgotten = changes["forget"] = read_user_ids(changes["forget"], model.data)
        model = taking_in(model, database, store).update(**changes, append=append)
        with suppress(FileNotFoundError, PermissionError):  # A private model's copy is private too.
            output.chmod(output.stat().st_mode & (source.stat().st_mode | 0o700))
        model.save(output)
    if forgotten and database is not None:
        with EventStore(database) as events:
            events.erase(erasure_keys(forgotten), model.data.updates.posted.positions)
            events.purge()
    return model


def taking_in(model: Recommender, database: Database | None, given: PathLike | None) -> Recommender:
    """A copy of `model` with the events and erasures of a store. `given` is the user's --store."""
    if database is None:
        if given is None and model.data.updates.posted.positions:
            note("this model has events from a store, but none is beside it. Give --store.")
        return model
    with EventStore(database) as store:
        later = Recommender(*with_store(model._contents, store))
    if len(later.data.forgotten.hashes) > len(model.data.forgotten.hashes):
        delete_copies()
    return later


@dataclass(frozen=True)
class Origin:
    """A model's file, and what updates it held when it was opened."""

    path: Path
    version: tuple[int, ...]
    updates: Updates
    retired: pd.Index

    @classmethod
    def open(cls, path: PathLike) -> tuple[Recommender, "Origin"]:
        path = Path(path).expanduser()
        version, model = _version(path), load(path)
        return model, cls(path.resolve(), version, model.data.updates, model.retired)


class Refitted(Recommender):
    """The result of `fit(like=path)`. Saved to that path, it keeps the updates made meanwhile."""

    origin: Origin | None = None

    @classmethod
    def from_fit(cls, fitted: Recommender, origin: Origin) -> "Refitted":
        model = cls(*fitted._contents)
        model.origin = origin
        return model

    def save(self, path: PathLike) -> None:
        origin = self.origin
        if origin is None or Path(path).expanduser().resolve() != origin.path:
            return super().save(path)
        check_model_output(path)
        with lock(path):
            if _version(origin.path) not in (origin.version, ()):
                current = read(path)
                merged = with_changes_since(self._contents, current, origin.updates, origin.retired)
                self.card, self.data, self.combiner, self.retired = merged
                note(f"{origin.path.name} changed during the fit, and its updates are kept.")
            super().save(path)
            self.origin = Origin(
                origin.path, _version(origin.path), self.data.updates, self.retired
            )
        return None


def _version(path: Path) -> tuple[int, ...]:
    """Something that differs whenever the file was replaced. Empty if there is none."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()
