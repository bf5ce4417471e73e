"""Writing files so that a failure leaves the previous one whole, and nothing else behind."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from filelock import FileLock

from graftrec.messages import GraftrecError
from graftrec.util.paths import InputPath, PathLike, url_scheme

_DESCRIPTORS = "/proc/self/fd"
_PART = re.compile(r"part-\d{5,}\.parquet")


def check_output(path: PathLike, *inputs: object) -> None:
    """Refuse a place that cannot or must not be written, before any long work."""
    path = Path(path).expanduser()
    try:
        if path.exists() and not path.is_file():
            raise GraftrecError(f"cannot write {path}: it is a folder or a device. Name a file.")
        if not path.parent.is_dir():
            raise GraftrecError(f"cannot write {path}: there is no folder {path.parent}.")
        if not os.access(path.resolve().parent, os.W_OK):
            raise GraftrecError(f"cannot write {path}: the folder is read-only.")
        if path.exists() and any(x.exists() and path.samefile(x) for x in _files_among(inputs)):
            raise GraftrecError(f"writing {path} would overwrite an input. Name another file.")
    except OSError as error:
        raise _cannot_write(path, error) from error


@contextmanager
def replacing(
    path: PathLike, *, private: bool = False, check: Callable[[], None] | None = None
) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path`, with its permissions, once the block succeeds.

    If there is none yet, a `private` one can be read by its owner alone. `check` runs at the
    last moment, and may call it off with an error.
    """
    check_output(path)
    target = Path(path).expanduser().resolve()
    # Beside the target, since a rename is atomic only within one file system.
    scratch = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        # A file that was made private stays private, also while it is being written.
        earlier = target.stat() if target.exists() else None
        with open(_create(scratch, 0o600 if private or earlier else 0o666), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if not scratch.exists():
                # Any src_dir_fd makes Python call linkat, which alone follows such a link.
                os.link(f"{_DESCRIPTORS}/{file.fileno()}", scratch, src_dir_fd=file.fileno())
        if earlier is not None:
            _take_over(scratch, earlier)
        if check is not None:
            check()
        scratch.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        scratch.unlink(missing_ok=True)


def check_parts_output(folder: PathLike, *inputs: object) -> None:
    """As `check_output`, for a folder that may hold nothing but the parts of an earlier result."""
    folder = Path(folder).expanduser()
    if not folder.exists():
        return check_output(folder)
    if not (folder.is_dir() and all(_PART.fullmatch(each.name) for each in folder.iterdir())):
        raise GraftrecError(f"{folder} is a file, or holds other files. Name a new folder.")
    for part in folder.iterdir():
        check_output(part, *inputs)
    return None


@contextmanager
def replacing_parts(folder: PathLike) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` once the block succeeds."""
    check_parts_output(folder)
    target = Path(folder).expanduser().resolve()
    try:
        with TemporaryDirectory(".part", f".{target.name[:50]}.", target.parent) as scratch:
            (fresh := Path(scratch, "new")).mkdir()
            yield fresh
            if target.exists():
                shutil.copymode(target, fresh)
                target.rename(Path(scratch, "old"))
            fresh.rename(target)
    except OSError as error:
        raise _cannot_write(folder, error) from error


@contextmanager
def lock(path: PathLike, *, only_if_used: bool = False) -> Iterator[None]:
    """Take turns with other processes that change `path`. One thread may take it twice."""
    target = Path(path).expanduser().resolve()
    marker = target.with_name(f".{target.name}.lock")
    if only_if_used and not os.path.exists(marker):  # noqa: PTH110 - the name may be too long.
        yield
        return
    with FileLock(marker, is_singleton=True):
        yield


def _take_over(file: Path, earlier: os.stat_result) -> None:
    """Give `file` an earlier one's permissions, and as far as is allowed its group and owner."""
    with suppress(OSError, AttributeError):
        os.chown(file, -1, earlier.st_gid)
        os.chown(file, earlier.st_uid, -1)
    file.chmod(earlier.st_mode & 0o777)


def _create(scratch: Path, mode: int) -> int:
    """On Linux the file has no name until it is whole, so that not even a kill leaves a part."""
    if hasattr(os, "O_TMPFILE") and Path(_DESCRIPTORS).is_dir():
        with suppress(OSError):  # Network file systems lack it.
            return os.open(scratch.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    return os.open(scratch, os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0), mode)


def _files_among(sources: list[object] | tuple[object, ...]) -> Iterator[Path]:
    for source in sources:
        if isinstance(source, list | tuple):
            yield from _files_among(source)
        elif isinstance(source, str | os.PathLike) and url_scheme(source) is None:
            yield from InputPath.from_source(source).files


def _cannot_write(path: PathLike, error: OSError) -> GraftrecError:
    return GraftrecError(f"cannot write {path}: {error.strerror or error}.")
