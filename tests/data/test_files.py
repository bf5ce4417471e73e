"""Files as people save them give the same data as a clean one, or a message with the cause."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from clean import CLEAN, DATES, FRAME, SECONDS, assert_as_clean
from hypothesis import given
from hypothesis import strategies as st
from planted import dataset

import graftrec
from graftrec import GraftrecError
from graftrec.io.sources import read_table


def with_dates(values):
    return FRAME.assign(date=values).to_csv(index=False)


VARIANTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "full-width digits": CLEAN.replace("4.5", "\uff14\uff0e\uff15"),
    "spaces": CLEAN.replace(",", " "),
    "recbole": CLEAN.replace(
        "user,item,rating,date", "user_id:token,item_id:token,rating:float,timestamp:float"
    ).replace(",", "\t"),
    "a total": CLEAN + "Total,4,14.5,\n",
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "an empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()[1:]),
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


@pytest.mark.parametrize("variant", VARIANTS)
def test_everyday_variants(variant, write):
    assert_as_clean(dataset(write("events.csv", VARIANTS[variant])))


CELLS = st.text(
    st.sampled_from('ab é7,;|\t"\n=') | st.characters(categories=["L", "N"]), max_size=8
)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(
    tmp_path_factory, rows, separator, end, encoding, quoting
):
    rows = [[f"u{user}.", f"i{item}.", f"n{remark}."] for user, item, remark in rows]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerows([["user", "item", "remark"], *rows])

    table = read_table(path, "events")

    assert table.frame.to_numpy().tolist() == rows
    starts = np.cumsum([2] + [1 + "".join(row).count("\n") for row in rows[:-1]])
    assert list(table.frame.index) == list(starts)


@given(st.binary(max_size=60) | st.text('ab1,;|:\t" \n\r{}[]', max_size=60).map(str.encode))
def test_any_bytes_give_data_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(content)
    try:
        assert graftrec.inspect(path).name == path.name
    except GraftrecError as error:
        assert path.name in str(error) or "column" in str(error)


def test_an_unclosed_quote_in_a_tab_separated_title_swallows_no_rows(write):
    items = write("items.tsv", 'item\ttitle\nx\t"Heroes\ny\tLow\nz\t12" single\n')

    data = dataset(pd.DataFrame({"user": ["ann"], "item": ["x"]}), items=items)

    assert list(data.titles) == ['"Heroes', "Low", '12" single']


def test_a_very_long_cell_is_read(write):
    review = "long, " * 50_000
    path = write("e.csv", f'user,item,review\nann,x,"{review}"\nbob,y,fine\n')
    assert list(dataset(path).texts.reviews["text"]) == [review.strip(), "fine"]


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
            'line 4: "good" in column "rating" is not a number',
        ),
        ("user,item,date\na,x,2024-02-31\n", 'line 2: "2024-02-31" .* is not a date'),
        ("user,item,time\na,x,1e30\n", "is not a date"),
        ("user,item,date\na,x,01/02/2024\n", "--date-order"),
        ("user,item,date\na,x,13/02/2024\nb,x,02/13/2024\n", "mixes dates"),
        ("user,item\na,1.23457E+15\n", "rounded"),
        ("user,item\na,x\nb,y\nc,z,surplus\n", "line 4"),
        ('user,item\na,x\nb,"y\nz\n', "line 3 opens a quote"),
        ("user,item\n,x\n", '"user" is always blank'),
        ("," * 30_000 + "a\n", "the limit is 20,000"),
        ("user,item,item\na,x,y\n", 'two columns called "item"'),
        (b"PK\x03\x04\x00\x00", "not a CSV"),
    ],
    ids=lambda value: repr(value)[:30],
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


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("events.jsonl", '// exported\n{"user": 1, "item": 2}\n', "line 1 is not valid JSON"),
        ("events.json", "7", "record 1 is not an object"),
        ("events.csv", "user,item\nann,a\0b\n", "line 2 holds a zero byte"),
    ],
)
def test_stray_text_is_pointed_out(write, name, content, cause):
    with pytest.raises(GraftrecError, match=cause):
        read_table(write(name, content), "events")


def test_a_spreadsheets_day_numbers_are_binned_as_their_dates_are(write):
    events = write("events.csv", "user,item\n" + "".join(f"u{x},a\n" for x in range(8)))

    def encoded(days):
        users = pd.DataFrame({"user": [f"u{x}" for x in range(8)], "joined": days * 4})
        return dataset(events, users).user_features.encoders[0].tokens

    assert encoded([44941, 44977]) == encoded(["2023-01-15", "2023-02-20"])
