"""Changing a model's file in place, so that no other writer's change is lost."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from graftrec.data.updates import Updates
from graftrec.messages import GraftrecError, note
from graftrec.model.file.format import check_model_output, read
from graftrec.model.recommender import Recommender, load
from graftrec.model.updating import with_changes_since
from graftrec.util.files import check_output, lock
from graftrec.util.paths import PathLike


def update(
    path: PathLike, output: PathLike | None = None, *, append: bool = False, **changes: Any
) -> Recommender:
    """`Recommender.update` on a saved model, written back in place unless `output` is given."""
    if all(each is None for each in changes.values()):
        raise GraftrecError(
            "nothing to update. Give --events, --users, --items, links, --retire or --forget."
        )
    source, output = Path(path).expanduser(), Path(output or path).expanduser()
    check_output(output, *changes.values())
    # Without the lock, the later of two updates at once would undo the earlier.
    with lock(output):
        model = load(source).update(**changes, append=append)
        with suppress(FileNotFoundError, PermissionError):  # A private model's copy is private too.
            output.chmod(output.stat().st_mode & (source.stat().st_mode | 0o700))
        model.save(output)
    return model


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
