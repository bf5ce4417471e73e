import pytest
from postgres import postgres_server
from serving import served

import graftrec

MARKUP = '<img src=x onerror="window.hacked=1"><b>Bold</b>'


@pytest.fixture(scope="session")
def shop(clubs):
    """Item 0 has markup for a title, and item 5 is retired."""
    items = clubs.items.assign(title=[MARKUP, *(f"Book {x}" for x in clubs.items["item"][1:])])
    events = clubs.reviewed.drop(columns="review")
    events["rating"] = [1 if x % 20 == 0 else 5 for x in range(len(events))]
    prices = items[["item"]].assign(price=items["item"] % 7)
    return graftrec.fit(events, clubs.users, items, quiet=True).update(items=prices, retire=[5])


@pytest.fixture(scope="session")
def shop_file(shop, tmp_path_factory):
    shop.save(path := tmp_path_factory.mktemp("shop") / "shop.graft")
    return path


@pytest.fixture(scope="session")
def client(shop_file):
    with served(shop_file) as client:
        yield client


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server
