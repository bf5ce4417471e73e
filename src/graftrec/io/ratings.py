"""Telling a rating scale from counts, and a low rating from a marker for "not rated"."""

import numpy as np

from graftrec.data.names import plain
from graftrec.data.schema import Schema
from graftrec.io.parse import parse_ratings, says_nothing
from graftrec.io.table import Column, Table
from graftrec.messages import GraftrecError, quote

LIKED_SHARE_OF_SCALE = 0.6
VALUE_NAMES = ("value", "eventvalue")
"""A column that holds a rating on the rows whose type is "rating", and other things elsewhere."""

_ENOUGH_ROWS = 20
"""With fewer, the shape of a distribution says nothing."""
_FEW_HIGH = 0.25
"""Public ratings have 75% to 95% of their values in the top 40% of the scale, and evenly spread
ones have 40%. Counts and their logarithms have under 20% there."""


def read_ratings(table: Table, rules: Schema) -> tuple[np.ndarray, Schema]:
    """Each row's rating or NaN, and the rules with the scale settled.

    A column that turns out to hold counts becomes the rules' `weight_col`.
    """
    nothing = np.full(len(table), np.nan, np.float32)
    if (name := rules.column("rating")) is None:
        return nothing, rules
    column = table.column(name)
    numbers = parse_ratings(column.values)
    if (bad := np.isnan(numbers) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a number. Mend it, or ignore ratings with --rating-col none.")
    rating = numbers[column.codes]
    if plain(name) in VALUE_NAMES and (types := rules.column("event")):
        rating[~is_rating_event(table.column(types))] = np.nan
    if rules.min_rating is None and len(given := rating[~np.isnan(rating)]):
        rules = _literal_scale(given, rules) if rules.literal else _settled(column, given, rules)
    if rules.rating_col == "none":
        return nothing, rules
    if rules.unrated is not None:
        rating[rating == rules.unrated] = np.nan
    return rating.astype(np.float32), rules


def is_rating_event(types: Column) -> np.ndarray:
    """For each row, whether its event type is such as "rate" or "product_rated"."""
    is_rating = types.values.str.contains(r"(?i)(?:^|[\W_])rat(?:e|ed|ing)(?:$|[\W_])")
    return is_rating.to_numpy()[types.codes]


def _literal_scale(given: np.ndarray, rules: Schema) -> Schema:
    if given.min() == given.max():
        return rules
    return rules.with_(min_rating=round(LIKED_SHARE_OF_SCALE * _percentile_top(given), 6))


def _settled(column: Column, given: np.ndarray, rules: Schema) -> Schema:
    unrated = _marker_beyond_scale(given) if rules.unrated is None else rules.unrated
    given = given[given != unrated]
    if (given < 0).any() and given.max() <= 3 * -given.min():
        # On a scale from -2 to 2, whatever is above the middle is liked.
        lowest = 0.01 if (given % 1).any() else LIKED_SHARE_OF_SCALE
        return rules.with_(min_rating=lowest, unrated=unrated)
    if not len(positive := given[given > 0]) or (given == 1).all():
        return rules.with_(unrated=unrated)
    top = _top(positive)
    if _are_counts(column, positive, top, rules):
        return rules.with_(rating_col="none", weight_col=rules.weight_col or column.name)
    if unrated is None and _zero_is_unrated(column, given, top):
        unrated = 0
    return rules.with_(min_rating=round(LIKED_SHARE_OF_SCALE * top, 6), unrated=unrated)


def _marker_beyond_scale(given: np.ndarray) -> float | None:
    """A value such as -1 or 99 that recurs, where all the others lie on a rating scale."""
    for marker in (-1, -9, -99, -999, 99, 999, 9999):
        if np.count_nonzero(is_marker := given == marker) > 1 and len(rest := given[~is_marker]):
            is_apart = rest.min() >= 0 if marker < 0 else rest.max() <= 10
            is_scale = np.mean(rest >= LIKED_SHARE_OF_SCALE * rest.max()) >= _FEW_HIGH
            if is_apart and is_scale and 4 <= rest.max() <= 100:
                return marker
    return None


def _percentile_top(ratings: np.ndarray) -> float:
    return float(np.quantile(ratings, 0.999, method="higher"))


def _top(ratings: np.ndarray) -> float:
    """The top of the scale. One mistyped 55 must not make every other rating a low one."""
    for end in (5, 10):
        is_stray = ratings > 2 * end
        is_few = is_stray.sum() <= max(1, len(ratings) / 100) and len(ratings) >= _ENOUGH_ROWS / 2
        if is_few and ratings[~is_stray].max(initial=0) == end:
            return float(end)
    return _percentile_top(ratings)


def _are_counts(column: Column, positive: np.ndarray, top: float, rules: Schema) -> bool:
    """Ratings lean to the top of a short scale. Counts, even scaled ones, have a long thin tail."""
    high = np.mean(positive >= LIKED_SHARE_OF_SCALE * top)
    if top > 100:
        return True
    if top > 10 and not (18 <= top <= 20 or top >= 80):
        return bool(high <= 0.5)
    if high >= _FEW_HIGH or (top <= 10 and len(positive) < _ENOUGH_ROWS):
        return False
    is_whole_scale = positive.max() in (5, 10) and not (2 * positive % 1).any()
    if is_whole_scale and rules.weight_col != column.name:
        raise GraftrecError(
            f"{column.table}, column {quote(column.name)}: {1 - high:.0%} of the values are low "
            f"on a scale up to {top:g}, so they could be counts or harsh ratings.\n"
            f"  For counts give --weight-col {quote(column.name)}, and for ratings "
            f"--min-rating {LIKED_SHARE_OF_SCALE * top:g}."
        )
    return True


def _zero_is_unrated(column: Column, given: np.ndarray, top: float) -> bool:
    """As the worst rating, 0 is about as common as the next worst. As a marker it stands out."""
    if (zeros := np.count_nonzero(given == 0)) < 2 or top < 4:
        return False
    values, counts = np.unique(given[given > 0], return_counts=True)
    next_worst = counts[values <= max(1, top / 5)].max(initial=0)
    if len(values) < 2:
        return False
    if zeros >= max(1.5 * counts.max(), len(given) / 3):
        return True
    # Twice the root is the noise of a count.
    if zeros <= 1.5 * next_worst + 2 * np.sqrt(next_worst) or zeros < len(given) / 50:
        return False
    if zeros >= 1.5 * counts.max() or zeros >= 10 * next_worst:
        return True
    raise GraftrecError(
        f"{column.table}, column {quote(column.name)}: {zeros / len(given):.0%} of the ratings "
        "are 0, which could be the worst rating or mean that none was given.\n"
        f"  Say which with --min-rating {LIKED_SHARE_OF_SCALE * top:g} or with --unrated 0."
    )
