"""Writing files so that a failure leaves the previous one whole."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from graftrec.messages import GraftrecError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse a place that cannot or must not be written, before any long work."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        raise GraftrecError(f"cannot write {path}: it is a folder or a device. Name a file.")
    if not path.parent.is_dir():
        raise GraftrecError(f"cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise GraftrecError(f"cannot write {path}: the folder is read-only.")
    sources = [Path(source).expanduser() for source in inputs if source is not None]
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise GraftrecError(f"writing {path} would overwrite an input. Name another file.")


def paths_among(*sources: object) -> list[PathLike]:
    return [each for each in sources if isinstance(each, str | os.PathLike)]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block succeeds."""
    check_output(path)
    target = Path(path).expanduser().resolve()
    # Beside the target, since a rename is atomic only within one file system.
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch(exist_ok=False)
        # A file that was made private stays private, also while it is being written.
        mode = (target if target.exists() else scratch).stat().st_mode
        scratch.chmod(0o600)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.chmod(mode)
        scratch.replace(target)
    except OSError as error:
        raise GraftrecError(f"cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
