"""Finished runs on disk, so that an interrupted comparison goes on where it stopped."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_cache_path

from graftrec.files import PathLike, replacing
from graftrec.messages import GraftrecError
from graftrec.model.archive import read_archive, write_archive
from graftrec.studies.arena import Arena

Record = dict[str, Any]


@dataclass
class Ledger:
    folder: Path
    used: set[Path] = field(default_factory=set)
    resumed: int = 0
    """How many runs were read rather than made."""

    @classmethod
    @contextmanager
    def opened(cls, keep: PathLike | None) -> Iterator["Ledger"]:
        """Without `keep`, the runs lie in the user's cache, and only until all are done."""
        folder = user_cache_path("graftrec") / "runs" if keep is None else Path(keep).expanduser()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise GraftrecError(
                f"cannot keep runs in {folder}: {error.strerror}. Name a folder with --keep."
            ) from error
        yield (ledger := cls(folder))
        for path in ledger.used if keep is None else ():
            path.unlink(missing_ok=True)

    def once(self, about: list[Any], work: Callable[[], Record]) -> Record:
        """The result of `work`, which `about` must tell from any other."""
        key = json.dumps([version("graftrec"), about], sort_keys=True)
        path = self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.run"
        if path.exists():
            self.resumed += path not in self.used
        else:
            record = work()
            with replacing(path) as scratch:
                write_archive(scratch, record)
        self.used.add(path)
        return read_archive(path)


def fingerprint(arena: Arena) -> str:
    data, digest = arena.learned, hashlib.sha256()
    arrays = [*astuple(data.events), *astuple(arena.test.events)]
    for features in filter(None, (data.user_features, data.item_features)):
        arrays += [features.matrix.data, features.matrix.indices, features.matrix.indptr]
    for table in (data.users.ids, data.items.ids, data.texts.reviews, data.texts.descriptions):
        if table is not None:
            arrays.append(pd.util.hash_pandas_object(table).to_numpy())
    for array in arrays:
        digest.update(array.tobytes())
    return f"{digest.hexdigest()} {arena} {arena.seed} {data.rules}"


def with_file_dates(settings: dict[str, Any]) -> list[Any]:
    """Settings, and the state of the files that they name."""
    files = (Path(x).expanduser() for x in settings.values() if isinstance(x, str))
    return [settings, [file.stat().st_mtime_ns for file in files if file.is_file()]]
