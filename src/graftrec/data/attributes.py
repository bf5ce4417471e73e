"""The real values of the item table's columns, and the business rules that select by them."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, reduce
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.names import plain
from graftrec.data.schema import DateOrder
from graftrec.messages import GraftrecError, examples, note, quote
from graftrec.util.sparse import with_rows

AttributeKind = Literal["number", "boolean", "date", "category", "list", "text"]

TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], "1") | dict.fromkeys(
    ["false", "f", "no", "n"], "0"
)
UNRECORDED = ""
"""Stands for the values that a file of format 1 to 3 dropped, since only one item had them."""

_CACHED_RULES = 64
"""Each takes a byte an item."""
_NEAREST_AMONG = 2_000
"""The commonest values, among which difflib finds the nearest in about 10 ms."""
_OPERATOR = re.compile(r"(!=|<=|>=|==|=|<|>)")
_SEND_AGAIN = "Send the item table again, with graftrec update MODEL --items FILE."


@dataclass(frozen=True)
class Attribute:
    """One column of the item table."""

    name: str
    kind: AttributeKind
    values: pd.Index | np.ndarray
    """Distinct values: text, or floats for numbers, booleans and dates (seconds since 1970)."""
    members: sp.csr_array
    """Items x values, True where the item has the value."""
    separator: str = "|"
    date_order: DateOrder | None = None

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, pd.Index)

    @property
    def range(self) -> tuple[float, float] | None:
        """The lowest and the highest value, unless the values are text."""
        if self.is_text or not len(self.values):
            return None
        return float(self.values.min()), float(self.values.max())

    def commonest(self, count: int = 20) -> list[str | float]:
        """The values that most items have, the commonest first."""
        return [x for x in self.values[self._by_frequency[:count]].tolist() if x != UNRECORDED]

    def tidied(self) -> "Attribute":
        """Without the values that no item has, and with equal ones merged."""
        used = np.flatnonzero(np.bincount(self.members.indices, minlength=len(self.values)))
        values, numbers = self.values[used], np.zeros(len(self.values), np.int32)
        numbers[used] = pd.factorize(_folded(values) if self.is_text else values)[0]
        values = values[np.unique(numbers[used], return_index=True)[1]]
        arrays = numbers[self.members.indices], self.members.indptr.astype(np.int32)
        shape, kind = (self.members.shape[0], len(values)), self.kind
        members = sp.csr_array((np.ones(self.members.nnz, bool), *arrays), shape)
        members.sum_duplicates()
        if kind in ("number", "boolean"):
            kind = "boolean" if np.isin(values, (0, 1)).all() else "number"
        elif kind == "category" and (np.diff(members.indptr) > 1).any():
            kind = "list"
        return replace(self, kind=kind, values=values, members=members)

    def with_rows(self, items: np.ndarray, fresh: "Attribute") -> "Attribute":
        """With the values of `items` replaced by those of `fresh`, which has a row for each."""
        known, join = len(self.values), pd.Index.append if self.is_text else np.append
        values = join(self.values, fresh.values)
        old, new = (
            sp.csr_array((x.data, x.indices + shift, x.indptr), (x.shape[0], len(values)))
            for x, shift in ((self.members, 0), (fresh.members, known))
        )
        return replace(fresh, values=values, members=with_rows(old, items, new)).tidied()

    def matching(self, operator: str, wanted: list[str]) -> tuple[np.ndarray, str | None]:
        """Which items pass a comparison with any of `wanted`, and a note if no item has one."""
        is_equality, remark = operator in ("=", "!="), None
        if not is_equality and (self.is_text or len(wanted) > 1):
            raise self._refusal(
                f"takes = or != {'for text' if self.is_text else 'for several values'}"
            )
        hits = np.zeros(len(self.values), bool)
        for each in wanted:
            own = self._compared(operator, each)
            if is_equality and remark is None and not own.any():
                remark = self._nobody_has(each)
            hits |= own
        found = self._having(hits)
        return (self._has_value & ~found if operator == "!=" else found), remark

    def _compared(self, operator: str, text: str) -> np.ndarray:
        if self.is_text:
            return np.asarray(self._keys == unicodedata.normalize("NFC", text).casefold())
        first, last = self._dates(text) if self.kind == "date" else (self._number(text),) * 2
        if operator in ("<", ">="):
            return self.values < first if operator == "<" else self.values >= first
        if operator in (">", "<="):
            return self.values > last if operator == ">" else self.values <= last
        return (self.values >= first) & (self.values <= last)

    def _number(self, text: str) -> float:
        if self.kind == "boolean":
            text = TRUTHS.get(text.lower(), text)
        with suppress(ValueError):
            if np.isfinite(number := float(text.strip("$€£¥% "))):
                return number
        takes = "true or false" if self.kind == "boolean" else "a number such as 1234.5"
        raise self._refusal(f"takes {takes}, not {quote(text)}")

    def _dates(self, text: str) -> tuple[float, float]:
        """The first and the last moment of a year, month or day, or else one moment twice."""
        with suppress(ValueError):
            if re.fullmatch(r"\d{4}(?:-\d\d?){0,2}", text):
                period = pd.Period(text)
                return period.start_time.timestamp(), (period + 1).start_time.timestamp() - 1e-3
            if re.match(r"\d{4}-\d\d-\d\d[ T]\d", text):
                return (pd.Timestamp(text).timestamp(),) * 2
        raise self._refusal(
            f"takes a date such as 2024-01-31 or 2024-01-31T09:30, not {quote(text)}"
        )

    def _nobody_has(self, text: str) -> str | None:
        if self.kind == "boolean":
            return None
        problem = f"no item has the {self.name} {quote(text)}."
        if not self.is_text:
            if self.kind == "date":
                return problem
            nearest = np.argsort(np.abs(self.values - self._number(text)))[:3]
            near = [f"{each:g}" for each in self.values[nearest]]
        elif (self._keys == UNRECORDED).any():
            raise GraftrecError(
                f"this model's older file kept only the values of {quote(self.name)} that several "
                f"items share, and {quote(text)} is not among them.\n  {_SEND_AGAIN}"
            )
        else:
            common = self._by_frequency[:_NEAREST_AMONG]
            spellings = dict(zip(self._keys[common], self.values[common], strict=True))
            near = [spellings[x] for x in get_close_matches(text[:80].casefold(), spellings, 3, 0)]
        return f"{problem} The nearest values are {examples(near)}." if near else problem

    def _refusal(self, problem: str) -> GraftrecError:
        some = f" Its values are like {examples(self.commonest(3))}." * (self.kind != "date")
        return GraftrecError(f"a rule on the column {quote(self.name)} {problem}.{some}")

    def _having(self, hits: np.ndarray) -> np.ndarray:
        if self._is_one_each:
            return hits.take(self.members.indices)
        return self.members @ hits

    @cached_property
    def _keys(self) -> pd.Index:
        return _folded(self.values)

    @cached_property
    def _has_value(self) -> np.ndarray:
        return self.members.indptr[1:] > self.members.indptr[:-1]

    @cached_property
    def _is_one_each(self) -> bool:
        return self.members.nnz == self.members.shape[0] and bool(self._has_value.all())

    @cached_property
    def _by_frequency(self) -> np.ndarray:
        counts = np.bincount(self.members.indices, minlength=len(self.values))
        return np.argsort(-counts, kind="stable")

    @cached_property
    def _groups(self) -> sp.csr_array:
        groups = self.members.astype(np.float32)
        return groups[:, self.values != UNRECORDED] if self.is_text else groups


@dataclass(frozen=True)
class Attributes:
    """What the item tables say of each of `size` items, whether or not it is a feature."""

    size: int
    columns: tuple[Attribute, ...] = ()
    lost: tuple[str, ...] = ()
    """The columns whose values a file of format 1 to 3 did not keep."""

    def __getitem__(self, items: np.ndarray) -> "Attributes":
        columns = tuple(replace(x, members=x.members[items]) for x in self.columns)
        return replace(self, size=len(items), columns=columns)

    def padded(self, size: int) -> "Attributes":
        """With items that have no values, up to `size`."""

        def taller(x: sp.csr_array) -> sp.csr_array:
            offsets = np.pad(x.indptr, (0, size - self.size), "edge")
            return sp.csr_array((x.data, x.indices, offsets), (size, x.shape[1]))

        columns = tuple(replace(x, members=taller(x.members)) for x in self.columns)
        return replace(self, size=size, columns=columns)

    def with_column(self, column: Attribute) -> "Attributes":
        """With this column added, or in place of the one of its name."""
        columns = {each.name: each for each in (*self.columns, column)}
        lost = tuple(name for name in self.lost if plain(name) != plain(column.name))
        return replace(self, columns=tuple(columns.values()), lost=lost)

    def find(self, name: str) -> Attribute | None:
        """The column called `name`, in any letter case."""
        alike = [each for each in self.columns if plain(each.name) == plain(name)]
        return min(alike, key=lambda each: each.name != name, default=None)

    def groups(self, column: str) -> sp.csr_array:
        """Items x the column's distinct values, of ones. An item with no value has an empty row."""
        return self._require(column)._groups

    def matching(self, rules: Sequence[str]) -> np.ndarray:
        """Which items meet all the rules, such as `price<12` and `brand=acme|zeta`.

        The result may be shared with later calls, and is then read-only.
        """
        masks = [self._mask(rule) for rule in ([rules] if isinstance(rules, str) else rules)]
        return reduce(np.logical_and, masks) if masks else np.ones(self.size, bool)

    def _mask(self, rule: str) -> np.ndarray:
        cache, rule = self._masks, str(rule)
        # Each step on the cache is atomic, so threads need no lock.
        if (found := cache.pop(rule, None)) is None:
            name, operator, wanted = _parsed(rule)
            found = self._require(name).matching(operator, wanted)
            found[0].flags.writeable = False
            for oldest in list(cache)[: -_CACHED_RULES + 1]:
                cache.pop(oldest, None)
        mask, remark = cache[rule] = found
        if remark is not None:
            note(remark)
        return mask

    def _require(self, name: str) -> Attribute:
        if (column := self.find(name)) is not None:
            return column
        if plain(name) in map(plain, self.lost):
            raise GraftrecError(
                f"this model's older file did not keep the values of {quote(name)}.\n"
                f"  {_SEND_AGAIN}"
            )
        names = examples([each.name for each in self.columns], 20)
        raise GraftrecError(
            f"the model has no item column {quote(name)}. It has {names or 'none'}.\n"
            "  To add one, give a table of ids and that column to graftrec update MODEL --items."
        )

    @cached_property
    def _masks(self) -> dict[str, tuple[np.ndarray, str | None]]:
        """By rule, the least recently used first."""
        return {}


def _parsed(rule: str) -> tuple[str, str, list[str]]:
    """A rule's column, operator and values."""
    parts = [each.strip() for each in _OPERATOR.split(rule, maxsplit=1)]
    wanted = [each.strip().strip("\"'") for each in parts[-1].split("|")]
    if len(parts) < 3 or not parts[0] or not all(wanted):
        raise GraftrecError(
            f"cannot read the rule {quote(rule)}.\n  Write a column, one of = != < <= > >=, and a "
            "value, as in price<12 or brand=acme|zeta."
        )
    return parts[0], parts[1].replace("==", "="), wanted


def _folded(values: pd.Index) -> pd.Index:
    """Text in the form in which it is compared. Arrow lowers plain ASCII ten times as fast."""
    if values.str.isascii().all():
        return values.str.lower()
    return values.str.normalize("NFC").str.casefold()
