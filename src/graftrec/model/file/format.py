"""The model file. docs/model-file.md describes it; a change of layout needs a new version."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.io.sources.files import TABLE_SUFFIXES
from graftrec.messages import GraftrecError
from graftrec.model.card import ModelCard
from graftrec.model.file.combiner import pack_combiner, unpack_combiner
from graftrec.model.file.data import check_data, migrate_data, pack_data, unpack_data
from graftrec.model.file.migrations import migrate_combiner
from graftrec.model.file.safetensors import packed, read_archive, read_outline, write_archive
from graftrec.model.file.validate import check_card, check_combiner
from graftrec.ranking.combiner import Combiner
from graftrec.util.files import check_output, lock, replacing
from graftrec.util.paths import PathLike

FORMAT_VERSION = 4


class Contents(NamedTuple):
    card: ModelCard
    data: Dataset
    combiner: Combiner
    retired: pd.Index


def write(path: PathLike, contents: Contents, check: Callable[[], None] | None = None) -> None:
    """`check` is as for `replacing`."""
    card, data, combiner, retired = contents
    check_model_output(path)
    tree = {
        "format_version": FORMAT_VERSION,
        "card": packed(card),
        **pack_data(data),
        "retired": retired,
        **pack_combiner(combiner),
    }
    # An update that is under way would otherwise put the older model back.
    with lock(path, only_if_used=True), replacing(path, private=True, check=check) as file:
        write_archive(file, tree)


def check_model_output(path: PathLike) -> None:
    """A model does not know its sources, but a table is never what it should replace."""
    check_output(path)
    path = Path(path).expanduser()
    is_table = path.suffix.lower() in TABLE_SUFFIXES and not looks_like_model(path)
    if is_table and path.exists() and path.stat().st_size:
        raise GraftrecError(f"writing {path} would overwrite a table. Name it NAME.graft.")


def looks_like_model(path: PathLike) -> bool:
    """By its name or its first bytes, so that a damaged one is not taken for a table."""
    path = Path(path).expanduser()
    if path.suffix.lower() == ".graft":
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(9)[5:] == b"\0\0\0{"
    return False


def read(path: PathLike, *, mapped: bool = False) -> Contents:
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise GraftrecError(f"there is no model file {path}. Make one with graftrec fit.")
        if (version := read_outline(path)["format_version"]) > FORMAT_VERSION:
            raise GraftrecError(
                f"{path} is in format {version}, and this graftrec reads up to "
                f"{FORMAT_VERSION}. Upgrade graftrec."
            )
        tree = read_archive(path, may_lack_checksum=version < 3, mapped=mapped)
        migrate_data(tree, version)
        if version < FORMAT_VERSION:
            migrate_combiner(tree, version, unpack_data(tree))
        return _unpack(tree)
    except (GraftrecError, MemoryError):
        raise
    except OSError as error:
        raise GraftrecError(f"cannot read {path}: {error}") from error
    except Exception as error:  # Foreign JSON can trip the unpacking in any way.
        raise GraftrecError(
            f"{path} is not a graftrec model, or is damaged. Copy it again, or fit anew."
        ) from error


def _unpack(tree: dict[str, Any]) -> Contents:
    data, combiner = unpack_data(tree), unpack_combiner(tree)
    check_data(data, tree["retired"])
    check_combiner(combiner, data)
    card = ModelCard(**tree["card"])
    check_card(card)
    return Contents(card, data, combiner, tree["retired"])
