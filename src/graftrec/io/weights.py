"""How much each event counts: event types, amounts, and the quantities that show returns."""

import numpy as np

from graftrec.data.names import MONEY_NAMES, plain
from graftrec.data.schema import Schema
from graftrec.io.event_words import LIKES
from graftrec.io.parse import parse_numbers, says_nothing
from graftrec.io.table import Table
from graftrec.messages import GraftrecError, examples, note, quote


def read_quantities(table: Table, rules: Schema) -> np.ndarray:
    """Each row's quantity, or NaN."""
    if (name := rules.column("quantity")) is None:
        return np.full(len(table), np.nan, np.float32)
    column = table.column(name)
    numbers = parse_numbers(column.values)
    if plain(name) in MONEY_NAMES:
        numbers[numbers == 0] = np.nan  # What was free is kept all the same.
    if (
        odd := column.values[np.isnan(parse_numbers(column.values)) & ~says_nothing(column.values)]
    ).size:
        note(
            f"{table.name}: a quantity such as {quote(odd.iloc[0])} is no number, and counts as 1."
        )
    return numbers[column.codes].astype(np.float32)


def read_weights(table: Table, rules: Schema, quantity: np.ndarray) -> tuple[np.ndarray, Schema]:
    """The weight of the event's type times its amount. NaN with neither of those, and no goal."""
    by_type = rules.weights and rules.column("event")
    if not by_type and rules.weight_col is None and rules.goal is None:
        return np.full(len(table), np.nan, np.float32), rules
    weight, rules = _amounts(table, rules)
    if by_type:
        weight *= _by_type(table, rules)
    # A return is no purchase, whatever its type; a negative amount takes weight back.
    return np.where(quantity <= 0, np.minimum(weight, 0), weight).astype(np.float32), rules


def check_event_types(table: Table, rules: Schema) -> None:
    """Refuse weights that would silently do nothing."""
    if (column := rules.column("event")) is None:
        if rules.weights:
            raise GraftrecError(
                f"--weight needs event types, and {table.name} has no column of them. Its columns "
                f"are {examples(table.names, 20)}.\n  Name the right one with --event-col."
            )
        return
    types = table.column(column).filled
    present = f"Column {quote(rules.event_col)} has {examples(list(types[:21]), 20)}."
    for name in rules.weights:
        if not types.str.casefold().eq(name.casefold()).any():
            raise GraftrecError(f"--weight names {quote(name)}, which no event is.\n  {present}")


def _by_type(table: Table, rules: Schema) -> np.ndarray:
    column = table.column(str(rules.event_col))
    known = {name.casefold(): weight for name, weight in rules.weights.items()}
    weights = column.values.str.casefold().map(known).astype(float)
    against = [name for name, meaning in rules.event_meanings.items() if meaning not in LIKES]
    if (others := column.values[weights.isna() & ~column.values.str.casefold().isin(against)]).size:
        note(f"{table.name}: events of type {examples(list(others[:6]), 5)} get the weight 1.")
    return weights.fillna(1).to_numpy()[column.codes]


def _amounts(table: Table, rules: Schema) -> tuple[np.ndarray, Schema]:
    if rules.weight_col is None:
        return np.ones(len(table)), rules
    column = table.column(rules.weight_col)
    numbers = parse_numbers(column.values)
    if (bad := np.isnan(numbers) & ~says_nothing(column.values)).any():
        column.reject(bad, "is not a number. Mend it, or leave out --weight-col.")
    amounts = numbers[column.codes]
    if rules.weight_unit is None:
        if not (amounts > 0).any():
            raise GraftrecError(f"column {quote(column.name)} has no amount above 0 to weigh by.")
        # So that cents give the same model as dollars.
        rules = rules.with_(weight_unit=float(np.median(amounts[amounts > 0])))
    return np.nan_to_num(amounts / rules.weight_unit, nan=1), rules
