"""One small event table, and what any way of saving it must be read as."""

import io

import pandas as pd

CLEAN = """user,item,rating,date
ann,Café,4.5,2024-01-31
bob,007,2,2024-02-01
ann,007,5,2024-03-02
NA,Café,3,2024-03-04
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"item": str}, keep_default_na=False)
DATES = pd.to_datetime(FRAME["date"])
SECONDS = (DATES - pd.Timestamp(0)).dt.total_seconds().astype(int)
TYPED = FRAME.assign(date=DATES)


def assert_as_clean(data):
    assert list(data.users.ids) == ["NA", "ann", "bob"]
    assert list(data.items.ids) == ["007", "Café"]
    assert (list(data.events.user), list(data.events.item)) == ([0, 1, 1, 2], [1, 0, 1, 0])
    assert list(data.events.rating) == [3, 5, 4.5, 2]
    assert list(data.events.time) == list(SECONDS[[3, 2, 0, 1]])


def pairs(data, matrix):
    rows, columns = matrix.nonzero()
    return set(zip(data.users.ids[rows], data.items.ids[columns], strict=True))


def likes(data):
    """Each user's liked items, sorted and joined: {"ann": "A B"}."""
    found = {}
    for user, item in sorted(pairs(data, data.liked)):
        found[user] = f"{found.get(user, '')} {item}".strip()
    return found


def table(text):
    """A frame of text from "user,item / ann,A / ..."."""
    return pd.read_csv(io.StringIO(text.replace(" / ", "\n")), dtype=str, keep_default_na=False)
