"""JSON Lines, a JSON list of objects, or one object that maps each id to its features or items."""

import json
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from graftrec.io.sources.frames import MAX_NESTING, from_frame, from_records, too_deep
from graftrec.io.sources.layout import TableSelector
from graftrec.io.table import Origin, Table, need_room
from graftrec.messages import GraftrecError

_BYTES_A_CHARACTER = 8
_SPACE = re.compile(r"\s*")


def parse_json(text: str, name: str, wanted: TableSelector) -> Table:
    need_room(len(text) * _BYTES_A_CHARACTER, name)
    values, lines = _values(text, name)
    origin = Origin("line")
    if len(values) == 1 and (rows := _rows_within(values[0], wanted)) is not None:
        values, lines, origin = rows, list(range(1, len(rows) + 1)), Origin("record")
    for value, line in zip(values, lines, strict=True):
        if not isinstance(value, dict):
            raise GraftrecError(
                f'{name}, {origin.place(line)} is not an object like {{"user": 1, "item": 2}}.'
            )
    table = from_frame(name, from_records(values, name))
    frame = table.frame.set_axis(pd.Index(lines[: len(table)], dtype="int64"))
    return replace(table, frame=frame, origin=origin)


def _values(text: str, name: str) -> tuple[list[Any], list[int]]:
    """Each value at the top level, and the line that it starts on."""
    decode, values, lines = json.JSONDecoder().raw_decode, [], []
    before, end, line = 0, 0, 1
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", before, start)
            value, end = decode(text, start)
            if text.count("[", start, end) > MAX_NESTING and _depth(value) > MAX_NESTING:
                raise too_deep(name)
            before = start
            values.append(value)
            lines.append(line)
    except json.JSONDecodeError as error:
        raise GraftrecError(
            f"{name}, line {error.lineno} is not valid JSON: {error.msg} (column {error.colno})."
        ) from None
    except RecursionError:
        raise too_deep(name) from None
    return values, lines


def _rows_within(value: Any, wanted: TableSelector) -> list[Any] | None:
    """The rows that a file's only value holds. None for an object that is itself a row."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return [value]
    members = list(value.values())
    if len(members) == 1 and isinstance(members[0], list) and dict in map(type, members[0]):
        return members[0]
    if len(members) > 1 and all(isinstance(each, dict | list) for each in members):
        owner, listed = ("user", "items") if wanted.is_events else ("id", "tags")
        return [
            {owner: key} | (each if isinstance(each, dict) else {listed: each})
            for key, each in value.items()
        ]
    return None


def _depth(value: Any) -> int:
    members = value.values() if isinstance(value, dict) else value
    return 1 + max((_depth(x) for x in members if isinstance(x, dict | list)), default=0)
