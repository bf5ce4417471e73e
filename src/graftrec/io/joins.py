"""Joining the users or the items of the events to the tables that describe them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from graftrec.data.attributes import Attributes
from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.names import plain
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.alignment import count_matches
from graftrec.io.attributes import with_attributes
from graftrec.io.encoders import fit_encoder
from graftrec.io.features import FeatureTable, stacked
from graftrec.io.infer_types import guess_kind, why_useless
from graftrec.io.summary import ColumnSummary, TableSummary, left_out_of
from graftrec.io.table import Column


@dataclass(frozen=True)
class JoinedTables:
    """All the users or all the items of a fit, with what their tables say of them."""

    ids: Vocabulary
    features: Features | None = None
    table: FeatureTable | None = None
    """All of its tables as one."""
    title_col: str | None = None
    summaries: tuple[TableSummary, ...] = ()
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)

    def attributes(self) -> Attributes:
        """The real values of the tables' columns."""
        none = Attributes(len(self.ids))
        if self.table is None:
            return none
        encoders = self.features.encoders if self.features else ()
        kinds = {x.name: x.kind for x in encoders if x.kind != "embedding"}
        return with_attributes(none, self.table, self.table.key.numbers_in(self.ids), kinds)


def join(
    in_events: Column | None,
    tables: list[FeatureTable],
    role: str,
    more_ids: Sequence[pd.Series] = (),
) -> JoinedTables:
    """Choose a kind and tokens for each column. Without events, only the tables' ids count."""
    own = [] if in_events is None else [in_events.filled, *more_ids]
    integer = in_events is not None and in_events.typed_as_number
    ids = Vocabulary.from_ids(*own, *(each.key.values for each in tables), integer=integer)
    if not tables:
        return JoinedTables(ids)
    matched = [None if in_events is None else count_matches(each.key, in_events) for each in tables]
    whole, labels = stacked(tables)
    fitted = _fit_columns(whole, ids, role, _useless_columns(tables, labels))
    encoders = tuple(encoder for encoder, _ in fitted.values())
    is_given = any(not each.from_events for each in tables)
    is_worth_having = any(len(x.tokens) > 1 for x in encoders) or (is_given and encoders)
    titles = [whole.find(whole.rules.title_col)]
    titles += [own.get(x.title_column() or "") for x, own in zip(tables, labels, strict=True)]
    ignored = {plain(x) for x, kind in whole.rules.feature_kinds.items() if kind == "ignore"}
    wanted = {plain(x): x for x in whole.embedding_columns if plain(x) not in ignored}
    embeddings = whole.embeddings(dict.fromkeys(wanted.values()), ids)
    summaries = (
        _summarise(
            each, role, count, [fitted[x][1] for x in own.values() if x in fitted], embeddings
        )
        for each, own, count in zip(tables, labels, matched, strict=True)
    )
    return JoinedTables(
        ids,
        whole.encode(encoders, ids) if is_worth_having else None,
        whole,
        next(filter(None, titles), None) if role == "item" else None,
        tuple(summaries),
        embeddings,
    )


def _useless_columns(tables: list[FeatureTable], labels: list[dict[str, str]]) -> dict[str, str]:
    """The useless columns and why. One that several tables share may tell them apart."""
    shared = Counter(label for own in labels for label in own.values())
    reasons = {
        label: why_useless(
            each.table.column(name), len(each.columns) == 1 and not each.embedding_columns
        )
        for each, own in zip(tables, labels, strict=True)
        for name, label in own.items()
        if shared[label] == 1
    }
    return {label: reason for label, reason in reasons.items() if reason}


def _fit_columns(
    source: FeatureTable, ids: Vocabulary, role: str, reasons: dict[str, str]
) -> dict[str, tuple[ColumnEncoder, ColumnSummary]]:
    rules, owners, fitted = source.rules, source.key.numbers_in(ids), {}
    chosen = {plain(name): kind for name, kind in rules.feature_kinds.items()}
    partners = plain(rules.item_col if role == "user" else rules.user_col)
    for name in source.columns:
        if (kind := chosen.get(plain(name))) in ("ignore", "embedding"):
            continue
        column, useless = source.table.column(name), None
        if kind is None:
            kind, useless = guess_kind(column), reasons.get(name)
            # Who tagged an item is behaviour, and would give held-out events away.
            if plain(name) == partners and len(source.key.values) < len(owners):
                useless = useless if name.startswith("column ") else "the ids of the other side"
        encoder = ColumnEncoder(name=name, kind=kind)
        if useless is None:
            encoder = fit_encoder(column, kind, owners, rules.date_order)
        about = ColumnSummary(name=name, kind=kind, tokens=len(encoder.tokens) - 1, useless=useless)
        fitted[name] = encoder, about
    return fitted


def _summarise(
    source: FeatureTable,
    role: str,
    matched: int | None,
    columns: list[ColumnSummary],
    embeddings: dict[str, np.ndarray],
) -> TableSummary:
    columns = columns + [
        ColumnSummary(name=name, kind="embedding", tokens=vectors.shape[1])
        for name, vectors in embeddings.items()
        if source.find_embedding(name)
    ]
    return TableSummary(
        name=source.name,
        role=role,
        key=source.key.name,
        ids=len(source.key.values),
        matched=matched,
        columns=columns,
        pooled=int((np.bincount(source.key.codes) > 1).sum()),
        from_events=source.from_events,
        **left_out_of(source.table),
    )
