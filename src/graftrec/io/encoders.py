"""Turning a column of a feature table into tokens, and those into a block of the matrix."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.features import BLANK, ColumnEncoder
from graftrec.data.schema import DateOrder, FeatureKind
from graftrec.io.infer_types import LIST_PADDING, some_separator
from graftrec.io.parse import date_order, parse_numbers, parse_times, says_nothing
from graftrec.io.table import Column
from graftrec.util.characters import IDEOGRAPHS, MARKS, UNSPACED
from graftrec.util.sparse import unit_rows

BINS = 10
MAX_TOKENS = 20_000
"""Per column; the commonest are kept."""


def fit_encoder(
    column: Column, kind: FeatureKind, owners: np.ndarray, order: DateOrder | None
) -> ColumnEncoder:
    """Learn the tokens of `column`. `owners` numbers the user or item of each row."""
    encoder = ColumnEncoder(name=column.name, kind=kind, cuts_words=kind == "text")
    if kind == "list":
        encoder = encoder.model_copy(update={"separator": some_separator(column)})
    if kind == "date":
        encoder = encoder.model_copy(update={"date_order": date_order(column, order)})
    if kind in ("number", "date"):
        edges = _bin_edges(_measure(encoder, column.values)[column.codes])
        encoder = encoder.model_copy(update={"edges": edges})

    size = int(owners.max()) + 1
    found = _tokenise(encoder, column.values)
    tokens = pd.Index(found[found != BLANK].unique()).sort_values()
    holders = _incidence(found, tokens, column, owners, size).count_nonzero(axis=0)
    # A token that only one id has says nothing about any other.
    kept = np.argsort(-holders, kind="stable")[: min(MAX_TOKENS, (holders > 1).sum())]
    weights = np.log1p(len(np.unique(owners)) / holders[kept]).round(4)
    return encoder.model_copy(
        update={"tokens": (BLANK, *tokens[kept]), "weights": (1.0, *weights.tolist())}
    )


def encode(encoder: ColumnEncoder, column: Column, owners: np.ndarray, size: int) -> sp.csr_array:
    """A `size` x tokens block of unit rows. Ids with no value get the blank token."""
    found = _tokenise(encoder, column.values)
    found = found[found != BLANK]
    block = _incidence(found, pd.Index(encoder.tokens), column, owners, size)
    blank = np.ones(size, bool)
    blank[owners[np.isin(column.codes, found.index)]] = False
    rows = np.flatnonzero(blank)
    block += sp.csr_array((np.ones(len(rows)), (rows, np.zeros_like(rows))), block.shape)
    return unit_rows(block * np.array(encoder.weights))


def _measure(encoder: ColumnEncoder, values: pd.Series) -> np.ndarray:
    return (
        parse_times(values, encoder.date_order) if encoder.kind == "date" else parse_numbers(values)
    )


def _tokenise(encoder: ColumnEncoder, values: pd.Series) -> pd.Series:
    """The tokens of each value, under the position of that value as index."""
    if encoder.kind in ("number", "date"):
        measures = _measure(encoder, values)
        bins = pd.Series(np.searchsorted(encoder.edges, measures, "right")).astype("str")
        # What is no number, such as "5+" or "on request", is a token of its own.
        other = values.str.casefold().mask(says_nothing(values), BLANK)
        return ("bin " + bins).mask(np.isnan(measures), other)
    values = values.str.normalize("NFC").str.casefold()
    if encoder.kind == "list":
        parts = values.str.split(encoder.separator).explode().astype("str")
        return parts.str.strip(LIST_PADDING)
    if encoder.kind != "text":
        return values
    patterns = [r"\w\w+"]
    if encoder.cuts_words:
        letter = rf"[^\W_{UNSPACED}]"
        patterns = [f"{letter}(?:{letter}+|[{MARKS}])+"]
        if values.str.contains(f"[{UNSPACED}]").any():
            # Overlapping pairs of characters stand in for words, as in Lucene's CJK analyser.
            patterns += [f"(?=([{UNSPACED}]{{2}}))", f"[{IDEOGRAPHS}]"]
    return pd.concat(values.str.findall(x).explode().dropna().astype("str") for x in patterns)


def _bin_edges(measures: np.ndarray) -> tuple[float, ...]:
    """Quantiles, so that bins fill evenly, but few enough that a small table shares them."""
    known = measures[~np.isnan(measures)]
    bins = min(BINS, len(known) // 2)
    if bins < 2:
        return ()
    edges = np.quantile(known, np.arange(1, bins) / bins, method="higher")
    above = known[known > known.min()]
    # Where most values are the lowest one (a price of 0), the rest still get a bin.
    return tuple(np.unique(np.maximum(edges, above.min())).tolist()) if len(above) else ()


def _incidence(
    found: pd.Series, tokens: pd.Index, column: Column, owners: np.ndarray, size: int
) -> sp.csr_array:
    """A 1 where an owner has a token, on any of its rows."""
    places = tokens.get_indexer(found)
    values, places = found.index.to_numpy()[places >= 0], places[places >= 0]
    distinct = len(column.values)
    by_value = sp.csr_array((np.ones(len(places)), (values, places)), (distinct, len(tokens)))
    by_owner = sp.csr_array((np.ones(len(owners)), (owners, column.codes)), (size, distinct))
    return (by_owner @ by_value).sign()
