"""A server's temporary folder. It holds a copy of the model, and so must not outlive a kill."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "graftrec-serve-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder, which is locked for as long as it is in use."""
    delete_abandoned_scratch()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, FileLock(Path(name, "in-use.lock")):
        Path(name, "locked").touch()  # Until then, a free lock means nothing.
        yield Path(name)


def delete_abandoned_scratch() -> None:
    """Delete this user's folders whose server is gone."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # This includes the lock's Timeout.
            if folder.lstat().st_uid == os.geteuid() and (folder / "locked").exists():
                with FileLock(folder / "in-use.lock", timeout=0):
                    shutil.rmtree(folder)
