"""The shortcuts that large sets of events take, against the plain ways."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graftrec.data import events as module
from graftrec.data.events import Events
from graftrec.data.schema import Schema

ROWS = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.integers(0, 3),
        st.sampled_from([np.nan, 1, 2]),
        st.sampled_from([np.nan, 1, 5]),
        st.sampled_from([np.nan, 1, -1]),
        st.sampled_from([0, 0, 1, -1, 5, 6]),
    ),
    min_size=1,
    max_size=25,
)


def events_of(rows):
    plain = Events.from_lists([[0] * len(rows)])
    names = "user", "item", "time", "rating", "quantity", "action"
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return replace(plain, **{x: np.array(y, getattr(plain, x).dtype) for x, y in columns}).sorted()


def assert_same(found, expected):
    np.testing.assert_equal(vars(found), vars(expected))


@given(ROWS)
def test_events_are_sorted_by_user_item_time_and_order(rows):
    keys = [(*row[:2], np.nan_to_num(row[2], nan=9), at) for at, row in enumerate(rows)]
    assert list(events_of(rows).order) == [key[-1] for key in sorted(keys)]


@given(ROWS, ROWS, st.sampled_from([np.nan, 2]))
def test_a_search_finds_and_adds_as_a_full_pass_does(rows, more, weight):
    known, later = events_of(rows), events_of(more)
    known = replace(known, weight=np.broadcast_to(np.float32(weight), len(known)))
    expected = known + later, known.of_pairs(later), known.merged(later)

    with patch.object(Events, "_dwarfs", lambda self, others: len(self) > 0):
        found = known + later, known.of_pairs(later), known.merged(later)

    for pair in zip(found, expected, strict=True):
        assert_same(*pair)


@given(ROWS)
def test_likes_in_blocks_equal_those_in_one_piece(rows):
    events, rules = events_of(rows), Schema(min_rating=3)
    expected = events.likes((4, 4), rules)

    with patch.object(module, "_BLOCK", 2):
        found = events.likes((4, 4), rules)

    np.testing.assert_equal(*([x.toarray() for x in each] for each in (found, expected)))
