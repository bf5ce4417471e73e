"""SQLite, and a real PostgreSQL that these tests start on loopback."""

import os
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from clean import FRAME, assert_as_clean
from planted import dataset
from postgres import PASSWORD, free_port, running_postgres

import graftrec
from graftrec import GraftrecError
from graftrec.io.sources import read_table

SECRETS = ("s3cr", "p@ss", "p%40ss")
ODD_NAME = 'odd"; DROP TABLE items; --'


def fill(database, mark):
    database.execute("CREATE TABLE ratings (customer text, sku text, stars numeric, date date)")
    for row in FRAME.itertuples(index=False):
        database.execute(f"INSERT INTO ratings VALUES ({', '.join([mark] * 4)})", row)
    database.execute("CREATE TABLE items (sku text, title text)")
    database.execute("INSERT INTO items VALUES ('007', 'Bond')")
    database.execute('CREATE VIEW "odd""; DROP TABLE items; --" AS SELECT * FROM ratings')
    database.commit()


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("a folder?") / "shop.db"
    with closing(sqlite3.connect(path)) as database:
        fill(database, "?")
    return str(path)


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as address:
        with psycopg.connect(address) as database:
            fill(database, "%s")
            database.execute("CREATE SCHEMA old; CREATE TABLE old.sales AS TABLE ratings")
            database.execute("CREATE SEQUENCE tickets")
        yield address


@pytest.fixture(params=["sqlite", "postgres"])
def address(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "selector",
    [
        "",
        "#Ratings",
        f"#{ODD_NAME}",
        "#SELECT * FROM ratings WHERE customer NOT LIKE '%@#%';",
        "#with r as (select * from ratings) select * from r",
    ],
)
def test_a_table_or_a_query(address, selector):
    data = dataset(address + selector, items=address)

    assert_as_clean(data)
    assert list(data.titles) == ["Bond", ""]


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("#sales", 'no table "sales". It has .*"items"'),
        ("#DELETE FROM items", "no table"),
        ("#SELECT nothing_here FROM ratings", "nothing_here"),
        ("#SELECT 1; DELETE FROM items", "cannot read"),
        ("#WITH gone AS (SELECT 1) DELETE FROM items", "cannot read"),
        ("#SELECT * FROM ratings WHERE 1 = 0", "is empty"),
    ],
)
def test_a_mistake_names_the_cause_and_changes_nothing(address, selector, message):
    with pytest.raises(GraftrecError, match=message):
        dataset(address + selector)
    assert dataset(address, items=address).titles[0] == "Bond"


def test_postgres_types_and_schemas(postgres):
    query = """SELECT * FROM (VALUES
        (9007199254740993, '0f8fad5b-d9cb-469f-a165-70867728950e'::uuid,
         '2024-01-31 02:00+02'::timestamptz),
        (NULL, gen_random_uuid(), now())) AS t (user_id, item_id, ts)"""

    data = dataset(f"{postgres}#{query}")

    assert list(data.users.ids) == ["9007199254740993"]
    assert data.items.ids[data.events.item[0]] == "0f8fad5b-d9cb-469f-a165-70867728950e"
    assert list(data.events.time) == [1706659200]
    assert_as_clean(dataset(f"{postgres}#old.sales"))
    assert_as_clean(dataset(f"{postgres}#public.ratings".replace("ql:", "ql+psycopg:")))
    with pytest.raises(GraftrecError, match="read-only"):
        dataset(f"{postgres}#SELECT nextval('tickets')")


def test_the_password_is_neither_printed_nor_stored(postgres, cli, tmp_path, monkeypatch):
    saved, host = tmp_path / "shop.graft", postgres.partition("@")[2]
    fit = ("fit", "--model", "popular", "-o", saved)
    vectors = "--model", "graphtransfer:side=vectors", "--set", f"item_vectors={postgres}#items"

    good = [cli(*fit, postgres), cli("inspect", saved), cli("update", saved, "--events", postgres)]
    bad = [
        cli(*fit, postgres.replace("ann:", "bob:")),
        cli(*fit, postgres.replace(host, f"127.0.0.1:{free_port()}/shop")),
        cli(*fit, f"postgresql://ann:{PASSWORD}@{host}"),
        cli(*fit, f"postgresql://ann:s3cr%zz@{host}"),
        cli(*fit, f"postgresql://ann@{host}?password=s3cr"),
        cli(*fit, postgres.replace("postgresql", "mysql")),
        cli(*fit, postgres, *vectors),
        cli("recommend", postgres),
        cli("recommend", saved, postgres),
        cli("fit", postgres, "-o", postgres),
    ]

    assert [status for status, _, _ in good + bad] == [0] * len(good) + [2] * len(bad)
    written = str(good + bad) + saved.read_bytes().decode("latin-1")
    assert [secret for secret in SECRETS if secret in written] == []
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert graftrec.inspect(f"postgresql://ann@{host}").events == 4


def test_postgres_with_other_settings_and_infinite_dates(postgres):
    with psycopg.connect(postgres, autocommit=True) as database:
        database.execute("CREATE DATABASE odd ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
        database.execute("ALTER DATABASE odd SET DateStyle = 'SQL, DMY'")
        database.execute("ALTER DATABASE odd SET IntervalStyle = iso_8601")
        database.execute("ALTER DATABASE odd SET TimeZone = 'Asia/Kolkata'")
    address = postgres.removesuffix("postgres") + "odd"
    with psycopg.connect(address, client_encoding="utf8") as database:
        fill(database, "%s")
        database.execute(
            'DROP VIEW "odd""; DROP TABLE items; --"; '
            "ALTER TABLE ratings ALTER date TYPE timestamptz USING date::timestamp AT TIME ZONE "
            "'UTC', ADD ends timestamp DEFAULT 'infinity', ADD lasts interval DEFAULT '1 day', "
            "ADD valid daterange DEFAULT '[2024-01-01,infinity]'"
        )

    assert_as_clean(dataset(address))


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it acts as another user meanwhile."""
    user = os.geteuid()
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


def test_sqlite_in_wal_mode_in_a_read_only_folder():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(sqlite3.connect(folder / "shop.db")) as database:
            database.execute("PRAGMA journal_mode = WAL")
            fill(database, "?")
            for end in ("", "-wal"):  # A copy whose rows are still in its log.
                (folder / f"copy.db{end}").write_bytes((folder / f"shop.db{end}").read_bytes())

        with read_only(folder):
            table = read_table(folder / "shop.db", "events")
            with pytest.raises(GraftrecError, match=r"latest rows may be in copy\.db-wal"):
                read_table(folder / "copy.db", "events")

    assert_as_clean(dataset(table))


@pytest.mark.parametrize("kind", ["real[]", "numeric[]", "text"])
def test_arrays_in_postgres_are_embeddings(postgres, kind):
    """A pgvector column arrives as text."""
    query = f"SELECT sku, '{{0.25,-1}}'::{kind} AS taste FROM items"
    data = graftrec.fit(FRAME, items=f"{postgres}#{query}", model="popular", quiet=True).data
    assert data.item_embeddings["taste"].tolist() == [[0.25, -1], [0, 0]]
