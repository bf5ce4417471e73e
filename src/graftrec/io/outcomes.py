"""What each row of an event table says of its item, by its type and by its outcome columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from graftrec.data.events import Action
from graftrec.data.names import last_word, plain, words
from graftrec.data.schema import Schema
from graftrec.io.event_types import MAX_TYPES, VERDICT_WORDS, holds_types, read_types
from graftrec.io.event_words import LIKES, meaning_of, meaning_of_status
from graftrec.io.parse import parse_ratings, says_nothing
from graftrec.io.table import Column, Table
from graftrec.messages import examples, quote

Meanings = Sequence[str | None]

IMPRESSION, REFUND, CANCELLED = 10, 11, 12
"""Codes beside those of `Action`, which are turned into other things before events are stored."""

_CODES: dict[str | None, int] = {
    **{action.name.lower(): action for action in Action},
    **{f"un{action.name.lower()}": -action for action in Action},
    "purchase": Action.PLAIN,
    "skip": -Action.VIEW,
    "remove": -Action.CART,
    "refund": REFUND,
    "cancelled": CANCELLED,
    "impression": IMPRESSION,
}
_EFFECTS: dict[str | None, str] = {
    **dict.fromkeys(LIKES, "liked"),
    "dislike": "disliked",
    "skip": "undoes a view",
    "remove": "undoes adding to a cart",
    "refund": "undoes a purchase",
    "cancelled": "bought and not kept",
    "unsave": "undoes saving",
    "unfollow": "undoes following",
    "unlike": "undoes a like",
    "undislike": "undoes a dislike",
    "not done": "no like",
    None: "no effect",
    "impression": "no like",
}

_FLAG = "(?:is|has|was|did|user)?(?:{})(?:flag|ind|yn|label)?"
_COUNTS = r"(?:n|num|total)?(?:click|play|listen)(?:s|count)?|purchasecount|reward|relevance"
_WHEN = "(?:clicked|converted|cancell?ed|refunded)(?:at|on|date|time)"
"""A column of times that is blank where the thing did not happen."""
_OUTCOME_NAMES = {
    "did": _FLAG.format(
        rf"{_COUNTS}|clicked|clk|purchased?|bought|buy|ordered|converted|conversion|watch(?:ed)?"
        "|played|listened|read|opened|booked|booking|installed|applied|accepted|engaged|redeemed"
        "|(?:added|add)tocart|favou?rited?|saved|viewed|longview|responded|response|interacted"
        "|interaction|interested|relevant|success|outcome|target|y|like|liked"
    ),
    "also did": _FLAG.format(
        "shared?|forward|follow(?:ed)?|comment(?:ed)?|completed?|finish(?:ed)?|cart|collect"
    ),
    "cancelled": _FLAG.format("return(?:ed)?|refund(?:ed)?|cancel(?:l?ed)?|voided|chargeback"),
    "dislike": _FLAG.format(
        "disliked?|hated?|hide|hidden|downvoted?|thumbsdown|notinterested|dismissed"
    ),
    "skip": _FLAG.format("skip(?:ped)?"),
    "status": "(?:order|financial|payment|fulfill?ment|transaction|purchase|booking|reservation"
    "|line|lineitem|item|orderitem|delivery|shipping|return|refund|watch|watching|reading|my)?"
    "stat(?:us|e)",
}
"""Patterns for `plain` names, by what a true value in such a column says."""
_TELLING_VERBS = {
    *("clicked", "purchased", "bought", "converted", "watched", "liked"),
    *("returned", "refunded", "cancelled", "canceled", "disliked", "skipped"),
}
_NOT_THIS_EVENT = {
    *("not", "no", "never", "previously", "previous", "prev", "prior", "before", "ever", "already"),
    *("online", "store", "in", "with", "by", "as", "via", "from", "account", "subscription"),
    *("partially", "partly", "intro", "trailer", "quantity", "qty", "amount", "count", "num"),
}


class Outcomes(NamedTuple):
    """What the type and outcome columns of an event table say."""

    codes: np.ndarray
    """For each row an `Action`, its negative, IMPRESSION, REFUND or CANCELLED."""
    rules: Schema
    """The rules, with the meanings and the columns that were found."""
    readings: list[str]
    """For each of those columns, a line of a fit's summary."""


def read_outcomes(
    table: Table, rules: Schema, unused: list[str], is_rated: np.ndarray, role: str
) -> Outcomes:
    """`role` is "fit", or that of a later file. Columns are looked for among the `unused`."""
    codes, readings = np.zeros(len(table), np.int8), []
    if rules.literal:
        return Outcomes(codes, rules, [])
    names = [name for name in rules.outcome_cols if name in table.names]
    if not names and rules.outcome_cols != ("none",):
        names = [name for name in unused if _is_outcome(table, name, rules)]
    if (name := rules.column("event")) is not None:
        types = table.column(name)
        meanings = read_types(types, rules, role, is_decided=bool(names or is_rated.any()))
        codes, weights = (
            _coded(types, meanings),
            {x.casefold(): y for x, y in rules.weights.items()},
        )
        readings += [_reading(types, meanings, weights)] if role == "fit" else []
        settled = {x.casefold(): meaning for x, meaning in rules.event_meanings.items()}
        keys = zip(map(str.casefold, types.values), meanings, strict=True)
        settled |= {key: meaning for key, meaning in keys if key and key not in weights}
        rules = rules.with_(event_meanings=dict(sorted(settled.items())))
    if any(re.search("click|clk", plain(name)) for name in names):
        names = [x for x in names if not plain(x).endswith("viewed")]  # There it means "shown".
    said = [(column, _meanings(column, role)) for column in map(table.column, names)]
    if (codes == (decided := _decided(codes, said, is_rated, rules))).all():
        return Outcomes(codes, rules, readings)
    readings += [_reading(column, meanings, {}) for column, meanings in said if role == "fit"]
    return Outcomes(decided, rules.with_(outcome_cols=tuple(names)), readings)


def outcome_kind(name: str) -> str | None:
    """What a column of this name would say of an event: a key of `_OUTCOME_NAMES`, or None."""
    parts = words(name)
    # Within a longer name, as in "ad_clicked", only a past tense is telling.
    verbs = [] if _NOT_THIS_EVENT & set(parts) else [x for x in parts if x in _TELLING_VERBS]
    found = (
        kind
        for each in (plain(name), *verbs)
        for kind, names in _OUTCOME_NAMES.items()
        if re.fullmatch(names, each)
    )
    return next(found, None)


def _is_outcome(table: Table, name: str, rules: Schema) -> bool:
    if (kind := outcome_kind(name)) is None:
        return last_word(name) in VERDICT_WORDS and holds_types(table, name, rules)
    column = table.column(name)
    if kind == "status":
        return len(column.values) <= MAX_TYPES
    truth = _truth(column)[~says_nothing(column.values)]
    is_count = re.fullmatch(_COUNTS, plain(name)) and not np.isnan(truth).any()
    is_flag = np.isin(truth, (-1, 0, 1)).all()
    return bool(len(truth) and (is_flag or is_count or holds_types(table, name, rules)))


def _truth(column: Column) -> np.ndarray:
    """Each value as a number, with yes as 1 and no as 0. NaN for any other word."""
    if re.fullmatch(_WHEN, plain(column.name)):
        return (~says_nothing(column.values)).astype(float)
    return parse_ratings(column.values)


def _meanings(column: Column, role: str) -> Meanings:
    """What each value of an outcome column says of its row, if anything."""
    kind, truth = outcome_kind(column.name) or "did", _truth(column)
    is_blank = says_nothing(column.values)
    if kind == "status":
        return list(map(meaning_of_status, column.values))
    if not kind.endswith("did"):
        return [kind if each > 0 else None for each in truth]
    if np.isnan(truth[~is_blank]).any():
        return list(map(meaning_of, column.values))
    # A request may mix plain ids with rows that have this column.
    is_true = (truth > 0) | (is_blank & (role == "history"))
    return ["like" if each else "not done" if kind == "did" else None for each in is_true]


def _decided(
    by_type: np.ndarray, said: list[tuple[Column, Meanings]], is_rated: np.ndarray, rules: Schema
) -> np.ndarray:
    """A row is no like if none of its columns such as "clicked" is true, or one speaks against."""
    codes, did, did_not = by_type.copy(), np.zeros_like(is_rated), np.zeros_like(is_rated)
    for column, meanings in said:
        did |= np.array([each in LIKES for each in meanings])[column.codes]
        did_not |= np.array([each == "not done" for each in meanings])[column.codes]
    codes[did & (codes == IMPRESSION)] = Action.VIEW
    is_open = codes == (Action.VIEW if rules.column("event") else Action.PLAIN)
    codes[is_open & did_not & ~did & ~is_rated] = IMPRESSION
    for column, meanings in said:
        against = _coded(column, [None if each in LIKES else each for each in meanings])
        # A refund's own row may well have the status "refunded".
        codes = np.where((against != 0) & (codes != REFUND), against, codes)
    return codes


def _coded(column: Column, meanings: Meanings) -> np.ndarray:
    return np.array([_CODES.get(each, 0) for each in meanings], np.int8)[column.codes]


def _reading(column: Column, meanings: Meanings, weights: dict[str, float]) -> str:
    """A summary line, as in `"event": "view" = liked (9); "hide" = disliked (2)`."""
    effects = [
        f"weighs {weights[key]:g}" if key in weights else _EFFECTS[meaning]
        for key, meaning in zip(map(str.casefold, column.values), meanings, strict=True)
    ]
    values = pd.DataFrame({"value": column.values, "rows": np.bincount(column.codes)})
    values = values.assign(effect=effects).sort_values("rows", ascending=False, kind="stable")
    parts = (
        f"{examples(list(own['value']), 8)} = {effect} ({own['rows'].sum():,})"
        for effect, own in values.groupby("effect", sort=False)
    )
    return f"{quote(column.name)}: {'; '.join(parts)}"
