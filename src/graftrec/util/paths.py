"""What the name of an input stands for: a file, a folder or a pattern, and a part within it."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

PathLike = str | os.PathLike[str]

# Hidden files, Spark's markers, a spreadsheet's lock, and what people keep beside their data.
_NO_PART = re.compile(
    r"(?i)(?:^|/)(?:[._]|~\$|readme|licen[cs]e|thumbs\.db|desktop\.ini)"
    r"|\.(?:graft|md|pdf|html|png|py|ipynb|crc|md5|sha256)$"
)


@dataclass(frozen=True)
class InputPath:
    """The files that an input's name stands for. There are none if it names nothing."""

    path: Path
    selector: str | None
    """What follows a "#": a sheet, a file in a zip, or a database's table or query."""
    files: list[Path]

    @classmethod
    def from_source(cls, source: PathLike) -> "InputPath":
        text = os.path.expanduser(os.fspath(source).removeprefix("sqlite:///"))  # noqa: PTH111
        # A file's own name may hold a "#", so the whole is tried first.
        for end in [len(text), *(found.start() for found in re.finditer("#", text))]:
            if files := _files(text[:end]):
                return cls(Path(text[:end]), text[end + 1 :].strip() or None, files)
        return cls(Path(text), None, [])


def is_part(name: str) -> bool:
    """Whether a file, by its path within a folder or a zip, may hold data."""
    return _NO_PART.search(name) is None


def url_scheme(source: PathLike) -> str | None:
    """The scheme, such as "postgresql", if `source` is an address and not a path."""
    # One slash is enough, since a Path makes one of two.
    found = re.match(r"(?i)([a-z][\w+:]+?):/", os.fspath(source))
    return found[1].lower() if found and found[1] != "sqlite" else None


def _files(text: str) -> list[Path]:
    if os.path.isdir(text):  # noqa: PTH112 - Path's own raises an error for a long query.
        inside = (x for x in Path(text).rglob("*") if is_part(x.relative_to(text).as_posix()))
        return sorted(x for x in inside if not x.is_dir())
    if os.path.exists(text):  # noqa: PTH110
        return [Path(text)]
    matches = glob.glob(text, recursive=True)  # noqa: PTH207 - Path's own takes no absolute pattern.
    return sorted({file for each in matches if is_part(Path(each).name) for file in _files(each)})
