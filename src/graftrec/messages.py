"""What graftrec says to its user: errors, notes, and safe quoting of their text."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("graftrec")
_IS_SILENCED = ContextVar("is_silenced", default=False)


class GraftrecError(ValueError):
    """Something the user can mend. The message says what is wrong, then the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class Readable:
    """A mixin by which a notebook shows an object as `print` would."""

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))


def without_passwords(text: str) -> str:
    """`text` with the password hidden in any database address that it holds."""
    text = re.sub(r"(\w:/{1,2}[^:/@\s]*:)[^\n]{0,1000}@", r"\1***@", text)
    return re.sub(r"(?i)(password=)[^&\s]+", r"\1***", text)


def note(message: str) -> None:
    """Report something that the user should know, but that does not stop the work."""
    if not _IS_SILENCED.get():
        log.warning("%s", printable(message))


@contextmanager
def silenced() -> Iterator[None]:
    """No notes from this thread, as where they would put a visitor's data in a server's log."""
    earlier = _IS_SILENCED.set(True)
    try:
        yield
    finally:
        _IS_SILENCED.reset(earlier)


def printable(text: str) -> str:
    """Blank out control characters, which a terminal would obey rather than show."""
    return text.translate(_CONTROLS)


def quote(value: object) -> str:
    """A user's value for a message: in quotes, shortened, and safe to print."""
    text = printable(without_passwords(str(value)))
    return f'"{text[:60]}..."' if len(text) > 63 else f'"{text}"'


def examples(values: Sequence[object], most: int = 3) -> str:
    """The first few `values`, quoted, with "..." if there are more."""
    shown = ", ".join(quote(value) for value in values[:most])
    return f"{shown}, ..." if len(values) > most else shown


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


_REORDERING = [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_CONTROLS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *_REORDERING], " ")
