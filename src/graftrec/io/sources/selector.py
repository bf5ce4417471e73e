"""Which table is wanted, of the several that a workbook or a database may hold."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from graftrec.data.names import TABLE_NAMES, plain
from graftrec.messages import GraftrecError, examples, quote


@dataclass(frozen=True)
class TableSelector:
    role: str
    known_ids: Container[str] = ()

    def choose(self, names: Sequence[str], selector: str | None, owner: str, noun: str) -> str:
        """The one that `selector` names; with none, the only one, or the one named for the role."""
        if selector is not None and selector in names:
            return selector
        if selector is not None:
            found = [name for name in names if name.casefold() == selector.casefold()]
        else:
            usual = TABLE_NAMES.get(self.role, ())
            found = [name for name in names if len(names) == 1 or plain(name) in usual]
        if len(found) == 1:
            return found[0]
        if not names:
            raise GraftrecError(f"{owner} is empty: it has no {noun} of data.")
        problem = f"no {noun} {quote(selector)}" if selector else f"several {noun}s"
        raise GraftrecError(
            f"{owner} has {problem}. It has {examples(names, 20)}.\n"
            f'  Name one after a "#", as in {quote(f"...#{names[0]}")}.'
        )
