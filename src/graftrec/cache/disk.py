"""Records on disk, each found again by what it is about."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from platformdirs import user_cache_path

from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.model.file.safetensors import NotAnArchiveError, packed, read_archive, write_archive
from graftrec.util.files import replacing
from graftrec.util.paths import InputPath, PathLike

Record = dict[str, Any]

_ABANDONED_AFTER = 7 * 86_400


@dataclass
class DiskCache:
    """A folder of records, each stored under a digest of what it is about and of our version."""

    folder: Path
    used: set[Path] = field(default_factory=set)
    resumed: int = 0
    """How many records were read rather than made."""

    @classmethod
    def at(cls, folder: PathLike | None) -> "DiskCache":
        """By default in the user's cache, which is cleared of what no one came back for."""
        if folder is not None:
            return cls(Path(folder).expanduser())
        cache = user_cache_path("graftrec") / "runs"
        with suppress(OSError):
            for path in cache.glob("*.run"):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    path.unlink()
        return cls(cache)

    @classmethod
    @contextmanager
    def opened(cls, keep: PathLike | None) -> Iterator["DiskCache"]:
        """Without `keep`, the records last only until all are done."""
        cache = cls.at(keep)
        cache.prepare("--keep")
        yield cache
        if keep is None:
            cache.clear()

    def prepare(self, flag: str) -> None:
        """Create the folder. `flag` is the option that an error tells the user to set."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise GraftrecError(
                f"cannot keep runs in {self.folder}: {error.strerror}. Name a folder with {flag}."
            ) from error

    def once(self, about: list[Any], work: Callable[[], Record]) -> Record:
        """The result of `work`, which `about` must tell from any other."""
        if (record := self.recall(about)) is None:
            self.keep(about, work())
            return read_archive(self._path(about))  # As a later call would get it.
        return record

    def recall(self, about: list[Any]) -> Record | None:
        """The record that was kept for `about`, or None."""
        path = self._path(about)
        try:
            record = read_archive(path)
        except (OSError, NotAnArchiveError):
            return None
        self.resumed += path not in self.used
        self.used.add(path)
        return record

    def keep(self, about: list[Any], record: Record) -> None:
        """Store a record, whole or not at all."""
        with replacing(path := self._path(about)) as file:
            write_archive(file, record)
        self.used.add(path)

    def clear(self) -> None:
        """Delete the records that this job has read or written."""
        for path in self.used:
            path.unlink(missing_ok=True)

    def _path(self, about: list[Any]) -> Path:
        """Its name starts with a digest of the first entry of `about`, which names the job."""
        return self.folder / f"{_digest(about[0])}-{_digest(about)}.run"

    def adopt(self, job: Any) -> bool:
        """Whether an earlier try at `job` left records. They will be cleared with these."""
        with suppress(OSError):
            self.used |= set(self.folder.glob(f"{_digest(job)}-*.run"))
        return bool(self.used)


def fingerprint(data: Dataset) -> str:
    """A digest of everything in `data` that a model can learn from."""
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        match part:
            case np.ndarray():
                digest.update(f"{part.shape}".encode())
                digest.update(part.ravel().data)
            case sp.csr_array():
                add([part.data, part.indices, part.indptr])
            case pd.Index() | pd.DataFrame():
                add(pd.util.hash_pandas_object(part, index=False).to_numpy())
            case dict():
                add([[*pair] for pair in part.items()])
            case list():
                for each in part:
                    add(each)
            case _:
                digest.update(repr(part).encode())

    add(packed(replace(data, texts=replace(data.texts, encoded={}))))
    return digest.hexdigest()


def with_file_dates(settings: dict[str, Any]) -> list[Any]:
    """Settings, and the state of the files that they name."""
    # A bare word such as "attributes" is an option's value, even if a folder has that name.
    named = (x for x in settings.values() if isinstance(x, str) and not x.isidentifier())
    places = map(InputPath.from_source, filter(None, named))
    return [settings, [file.stat().st_mtime_ns for each in places for file in each.files]]


def _digest(about: Any) -> str:
    text = json.dumps([version("graftrec"), about], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
