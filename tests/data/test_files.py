"""Files as people save them give the same data as a clean one, or a message with the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from planted import dataset

from graftrec import GraftrecError

CLEAN = """user,item,rating,date
ann,Café,4.5,2024-01-31
bob,007,2,2024-02-01
ann,007,5,2024-03-02
NA,Café,3,2024-03-04
"""
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"item": str}, keep_default_na=False)
DATES = pd.to_datetime(FRAME["date"])
SECONDS = (DATES - pd.Timestamp(0)).dt.total_seconds().astype(int)


def with_dates(values):
    return FRAME.assign(date=values).to_csv(index=False)


VARIANTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "full-width digits": CLEAN.replace("4.5", "\uff14\uff0e\uff15"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "other names": CLEAN.replace(
        "user,item,rating,date", "CustomerID,Stock Code,STARS,InvoiceDate"
    ),
    "no header": CLEAN.partition("\n")[2],
    "title": "Ratings, spring 2024\n\n" + CLEAN,
    "padded title": "Ratings,,,\n,,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nbob", "\n\n,,,\nbob") + "\n\n",
    "repeated header": CLEAN.replace("NA,", "user,item,rating,date\nNA,"),
    "saved row numbers": FRAME.to_csv(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows text": CLEAN.encode("cp1252"),
    "day first": with_dates(DATES.dt.strftime("%d.%m.%Y")),
    "month first": with_dates(DATES.dt.strftime("%m/%d/%y %I:%M %p")),
    "month names": with_dates(DATES.dt.strftime("%d %B %Y")),
    "compact dates": with_dates(DATES.dt.strftime("%Y%m%d")),
    "time zone": with_dates(DATES.dt.strftime("%Y-%m-%dT02:00:00+02:00")),
    "spreadsheet days": with_dates([45322, 45323, 45353, 45355]),
    "epoch seconds": with_dates(SECONDS),
    "epoch milliseconds": with_dates(SECONDS * 1000),
    "a date and its Unix time": FRAME.assign(timestamp=SECONDS).to_csv(index=False),
    "shuffled": FRAME.iloc[::-1, ::-1].to_csv(index=False),
}


def assert_as_clean(data):
    assert list(data.users.ids) == ["NA", "ann", "bob"]
    assert list(data.items.ids) == ["007", "Café"]
    assert (list(data.events.user), list(data.events.item)) == ([0, 1, 1, 2], [1, 0, 1, 0])
    assert list(data.events.rating) == [3, 5, 4.5, 2]
    assert list(data.events.time) == list(SECONDS[[3, 2, 0, 1]])


@pytest.mark.parametrize("variant", VARIANTS)
def test_everyday_variants(variant, write):
    assert_as_clean(dataset(write("events.csv", VARIANTS[variant])))


def test_other_containers(write):
    typed = FRAME.assign(date=DATES)
    for source in (
        write("events.csv.gz", gzip.compress(CLEAN.encode())),
        write("events.parquet", typed.to_parquet()),
        typed,
        typed.set_index(["user", "item"]),
        typed.astype("category"),
        pl.from_pandas(typed),
        pa.table(typed),
    ):
        assert_as_clean(dataset(source))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user,item\n", "is empty"),
        ("user,item\nann,\n", '"item" is always blank'),
        ("who,what\nann,x\n", r'(?s)no user column. Its columns are "who", "what".*--user-col'),
        ("user,a_id,b_id\nann,1,2\n", "no item column"),
        ("user,sku,asin\na,1,x\nb,1,y\n", r'(?s)"sku" and "asin".*--item-col'),
        (
            "user,item,rating\na,x,4\n\nb,x,good\n",
            'row 4: "good" in column "rating" is not a number',
        ),
        ("user,item,date\na,x,2024-02-31\n", 'row 2: "2024-02-31" .* is not a date'),
        ("user,item,time\na,x,1e30\n", "is not a date"),
        ("user,item,date\na,x,01/02/2024\n", "--date-order"),
        ("user,item,date\na,x,13/02/2024\nb,x,02/13/2024\n", "mixes dates"),
        ("user,item\na,1.23457E+15\n", "rounded"),
        ("user,item\na,x\nb,y\nc,z,surplus\n", "line 4"),
        ("user,item,item\na,x,y\n", 'two columns called "item"'),
        (b"PK\x03\x04\x00\x00", "not a CSV"),
    ],
)
def test_bad_files_name_the_cause(content, message, write):
    with pytest.raises(GraftrecError, match=message):
        dataset(write("events.csv", content))


def test_flags_settle_what_the_file_cannot(write):
    path = write("events.csv", "who,what,when\nann,x,01/02/2024\n")

    data = dataset(path, user_col="WHO", item_col="what", time_col="when", date_order="day-first")

    assert data.events.time[0] == pd.Timestamp("2024-02-01").timestamp()
    with pytest.raises(GraftrecError, match='no column "buyer"'):
        dataset(path, user_col="buyer")


def test_a_sole_remaining_id_column_is_the_item(write):
    assert dataset(write("e.csv", "user_id,course_id\nann,sql\n")).rules.item_col == "course_id"


def test_ids_are_text(write):
    ids = ["007", "7", "NA", "null", "85123A", "1.0", "1e5", "9007199254740993123"]
    data = dataset(write("events.csv", "user,item\n" + "".join(f"ann,{each}\n" for each in ids)))
    assert sorted(data.items.ids) == sorted(ids)


def test_whole_numbers_from_a_spreadsheet_lose_their_point_zero(write, caplog):
    data = dataset(write("events.csv", "user,item\n17850.0,x\n,y\n12.0,x\n"))

    assert list(data.users.ids) == ["12", "17850"]
    assert '"17850.0" are read as "17850"' in caplog.text


def test_long_integer_ids_survive_a_missing_one(write):
    frame = pl.DataFrame({"user": [9007199254740993, None], "item": [1, 2]})
    buffer = io.BytesIO()
    frame.write_parquet(buffer)

    for source in (frame, write("events.parquet", buffer.getvalue())):
        assert list(dataset(source).users.ids) == ["9007199254740993"]
    with pytest.raises(GraftrecError, match="rounded"):
        dataset(pd.DataFrame({"user": [9007199254740993, np.nan], "item": [1, 2]}))
