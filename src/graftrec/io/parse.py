"""Numbers and times, as people write them."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graftrec.data.attributes import TRUTHS
from graftrec.data.schema import DateOrder
from graftrec.io.table import Column, as_arrow, matches
from graftrec.messages import GraftrecError, examples, quote

NO_VALUE = ["", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "unknown", "\\n"]
NO_VALUE += ["unrated", "not rated", "no rating", "infinity", "-infinity"]
_NO_VALUES = pa.array(NO_VALUE, pa.large_string())
_YEAR_1, _YEAR_10000 = -62_135_596_801, 253_402_300_800
_SPREADSHEET_1970 = 25_569
_NUMERIC_DATE = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})\b"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}[/.-]\d{{1,2}}[/.-]\d{{1,4}}"
    rf"|\d{{1,2}}[ -]{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}})"
    r"(?:[ T,]+\d.*)?"
)


def says_nothing(values: pd.Series) -> np.ndarray:
    """Which values stand for a missing number or time."""
    return np.asarray(pc.is_in(pc.utf8_lower(as_arrow(values)), _NO_VALUES))


def looks_like_date(values: pd.Series) -> np.ndarray:
    """Which values are written as dates, with or without a time of day."""
    return values.str.fullmatch(_DATE).to_numpy()


def parse_numbers(values: pd.Series) -> np.ndarray:
    """Floats, NaN where a value is no number. Reads "4,5", "1,234.50" and "$3"."""
    with suppress(pa.ArrowInvalid):  # Nearly always, they are all plain.
        floats = np.asarray(as_arrow(values).cast(pa.float64()))
        return np.where(np.isfinite(floats), floats, np.nan)
    if not matches(values, r"^[^A-DF-Za-df-z:]*$").any():
        return np.full(len(values), np.nan)
    text = values.str.replace("[$€£¥%\u00a0\u202f]", "", regex=True).str.replace("\u2212", "-")
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC")  # Full-width digits.
    # A comma that is not followed by exactly three digits cannot be grouping thousands.
    if text.str.contains(r"\d,(?:\d{1,2}|\d{4,})\s*$").any():
        grouped = text.str.contains(",")
        text = text.mask(grouped, text.str.replace(".", "").str.replace(",", "."))
    numbers = pd.to_numeric(text.str.replace(",", "").str.strip(), errors="coerce")
    floats = numbers.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(floats), floats, np.nan)


def parse_ratings(values: pd.Series) -> np.ndarray:
    """As `parse_numbers`, with true or yes as 1 and false or no as 0."""
    has_truths = matches(values, f"(?i)^(?:{'|'.join(TRUTHS)})$").any()
    return parse_numbers(values.str.lower().replace(TRUTHS) if has_truths else values)


def date_order(column: Column, given: DateOrder | None) -> DateOrder | None:
    """Whether 01/02/2024 starts with the day. None if the column has no such dates."""
    if not (is_date := matches(column.values, r"^\d{1,2}[/.-]\d{1,2}[/.-]\d{2}")).any():
        return given
    dates = column.values[is_date]
    first, second = (
        dates.str.replace(_NUMERIC_DATE + ".*", part, regex=True) for part in (r"\1", r"\2")
    )
    first, second = parse_numbers(first), parse_numbers(second)
    day_first, month_first = dates[first > 12], dates[second > 12]
    where = f"{column.table}, column {quote(column.name)}"
    if len(day_first) and len(month_first):
        raise GraftrecError(
            f"{where} mixes dates that start with the day ({quote(day_first.iloc[0])}) and with "
            f"the month ({quote(month_first.iloc[0])}). Write them one way, best as 2024-01-31."
        )
    if len(day_first) or len(month_first):
        return "day-first" if len(day_first) else "month-first"
    if given is None and (first != second).any():
        raise GraftrecError(
            f"{where}: {examples(list(dates[first != second]), 1)} could start with the day or "
            "with the month.\n  Say which with --date-order day-first or --date-order month-first."
        )
    return given


def parse_times(values: pd.Series, order: DateOrder | None) -> np.ndarray:
    """Seconds since 1970 in UTC, NaN where a value is no time. Small numbers stay as they are."""
    numbers = parse_numbers(values)
    if (np.isnan(numbers) | matches(values, r"^(?:19|20)\d\d[01]\d[0-3]\d$")).all():
        numbers[:] = np.nan  # 20240131 is a date, not a count of seconds.
    elif not ((numbers < 20_000) | (numbers > 70_000)).any():
        numbers = (numbers - _SPREADSHEET_1970) * 86_400  # A spreadsheet's days, 1954 to 2091.
    # 1e11 seconds is past the year 5000, so anything larger is in milliseconds or finer.
    for _ in range(3):
        numbers = np.where(np.abs(numbers) > 1e11, numbers / 1000, numbers)
    if (written := np.isnan(numbers) & matches(values, r"\d{4}|\d[/.-]\w+[/.-]\d")).any():
        numbers[written] = _parse_dates(values if written.all() else values[written], order)
    return np.where((numbers > _YEAR_1) & (numbers < _YEAR_10000), numbers, np.nan)


def _parse_dates(text: pd.Series, order: DateOrder | None) -> np.ndarray:
    for zone in "UTC", None:
        with suppress(pa.ArrowInvalid):  # Strict ISO 8601, all with a zone or all without.
            return np.asarray(as_arrow(text).cast(pa.timestamp("us", zone))).astype(np.int64) / 1e6
    month_first = r"\2/\1/\3" if order == "day-first" else r"\1/\2/\3"
    text = text.str.replace(_NUMERIC_DATE, month_first, regex=True)
    seconds = np.full(len(text), np.nan)
    # Fastest first: the last one parses value by value.
    for style in ("ISO8601", None, "mixed"):
        left = np.isnan(seconds)
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(text[left], format=style, utc=True, errors="coerce")
        seconds[left] = (times - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()
    return seconds
