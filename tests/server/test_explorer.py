"""The explorer page in a real Chromium, and the routes behind it, against one server."""

import re
import shutil
from urllib.parse import quote

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import served

import graftrec
from graftrec.auto.scorers import DEFAULT_SCORERS
from graftrec.model.card import Interval
from graftrec.server.explorer.overview import describe_validation, meaning_of

TOKEN = "sesame"
MARKUP = '<img src=x onerror="window.hacked=1"><b>Bold</b>'
LONG_ID = 1234567890123456789
TITLES = {
    0: MARKUP,
    1: "Matrix, The (1999)",
    2: "Matrix Reloaded, The (2003)",
    3: "It (2017)",
    4: "Some Like It Hot (1959)",
    6: "Little Women (1994)",
    7: "LUNCH BAG  RED RETROSPOT",
    8: "Amélie's Café",
    9: "Twin",
    12: "Twin",
    13: "W" * 90,
}


@pytest.fixture(scope="module")
def model(shop_file):
    """The shop with more columns, and with a user who rated one item a day for 25 days."""
    ids = [*range(60), LONG_ID]
    items = pd.DataFrame(
        {
            "item": ids,
            "title": [TITLES.get(x, f"Book {x}") for x in ids],
            "price": [x % 7 for x in ids],
            "brand": [["acme", "zeta", "nova", MARKUP][x % 4] for x in ids],
            "genres": ["horror|" + ["comedy", "drama"][x % 2] for x in ids],
        }
    )
    days = 1_700_000_000 + 86_400 * pd.RangeIndex(25)
    events = pd.DataFrame({"user": LONG_ID, "item": range(25), "rating": [5] * 24 + [1]})
    return graftrec.load(shop_file).update(events.assign(time=days), items=items)


@pytest.fixture(scope="module")
def server(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("explorer") / "shop.graft")
    with served(path, token=TOKEN) as client:
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("install Chromium to test the page")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, server):
    """Opens an address in a new tab. A script's error or a foreign request fails the test."""
    context, faults, home = browser.new_context(), [], str(server.base_url)
    context.on("weberror", lambda error: faults.append(error.error))
    foreign = re.compile(f"^(?!{re.escape(home)})http")
    context.route(foreign, lambda route: (faults.append(route.request.url), route.abort()))

    def visit(address="", token=TOKEN, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 700})
        if token:
            page.add_init_script(f"sessionStorage.setItem('graftrec token', '{token}')")
        page.goto(home + address.removeprefix(home))
        return page

    yield visit
    context.close()
    assert not faults


def names(page, panel="picks"):
    return page.locator(f"#{panel} .name")


def expect_list(page, model, table, panel="picks"):
    assert len(table)
    expect(names(page, panel)).to_have_text(model.titles(table["item"]))


def search(page, text):
    page.get_by_role("search").locator("input").fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_reload_back_and_a_shared_address_show_the_same_item(visit, model):
    page = visit("#item")
    search(page, "the matrix")
    expect(page.locator("h1")).to_have_text(TITLES[1])
    alike = model.similar(1)
    names(page, "alike").first.click()
    expect(page.locator("h1")).to_have_text(model.titles(alike["item"])[0])

    page.go_back()
    expect(page.locator("h1")).to_have_text(TITLES[1])
    page.reload()

    for each in page, visit(page.url):
        expect_list(each, model, alike, "alike")
        expect_list(each, model, model.similar(1, kind="together"), "together")
        expect(names(each, "audience")).to_have_text([*map(str, model.audience(1, 10)["user"])])


def test_a_visitors_clicks_are_ordered_and_outlast_other_views(visit, model):
    page = visit("#visitor")
    expect(page.locator("#picks")).to_contain_text("Not personal")
    for clicks, text in enumerate(["it", "matrix 1999"], 1):
        search(page, text)
        expect(names(page, "clicks")).to_have_count(clicks)
    expect_list(page, model, model.recommend(history=[3, 1]))

    with page.expect_request("**/recommend") as sent:
        press(page, f"Move earlier: {TITLES[1]} (1)")
    assert sent.value.post_data_json["history"] == ["1", "3"]
    page.get_by_role("link", name="Model").click()
    page.reload()
    page.get_by_role("link", name="Visitor").click()

    expect(names(page, "clicks")).to_have_text([TITLES[1], TITLES[3]])
    page.get_by_label("Add to").select_option("cart")
    search(page, "amelies cafe")
    expect_list(page, model, model.recommend(history=[1, 3], cart=[8]))
    press(page, f"Remove {TITLES[1]} (1)")
    expect(names(page, "clicks")).to_have_text([TITLES[3]])
    press(page, "Start over")
    expect(page.locator("h1")).to_have_text("A new visitor")


def test_pressing_twice_adds_once(visit):
    page = visit("#visitor")
    add, heading = page.get_by_role("button", name=re.compile("^Click")).first, page.locator("h1")

    # The second press comes once the list has changed under it.
    add.press("Enter")
    expect(heading).to_have_text("1 click")
    page.keyboard.press("Enter")
    add.click()
    expect(heading).to_have_text("2 clicks")
    add.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    search(page, "little women")
    page.keyboard.press("Enter")

    expect(names(page, "clicks").last).to_have_text(TITLES[6])
    expect(heading).to_have_text("3 clicks")


def test_rules_are_written_from_the_item_tables_values(visit, model):
    page = visit("#user?id=13")
    dialog = page.get_by_role("dialog")

    def add(kind, column, **fields):
        press(page, "Add a rule")
        dialog.get_by_label(kind, exact=True).check()
        dialog.locator("[name=column]").select_option(column)
        for name, text in fields.items():
            dialog.locator(f"[name={name}]").fill(text)

    add("Filter", "price", value="cheap")
    press(page, "Add")
    expect(dialog).to_contain_text('takes a number such as 1234.5, not "cheap"')
    dialog.locator("[name=value]").fill("5")
    expect(dialog).to_contain_text("Matches 44 of 61 items")
    press(page, "Add")
    add("Cap", "brand", most="3")
    press(page, "Add")
    add("Boost", "brand", factor="50")
    dialog.get_by_label("acme").check()
    dialog.get_by_label("nova").check()
    press(page, "Add")

    rules = {"max_per": {"brand": 3}, "boost": {"brand=acme|nova": 50}}
    expect_list(page, model, model.recommend(13, where="price<5", **rules))
    expect(page.locator("#picks")).to_contain_text("↑ from")
    press(page, "Remove the rule: Filter price is below 5")
    expect_list(page, model, model.recommend(13, **rules))
    page.get_by_label("Diversify").check()
    expect_list(page, model, model.recommend(13, diversify=True, **rules))
    page = visit(page.url.replace("#user?id=13", "#item?id=1"))
    expect_list(page, model, model.similar(1, **rules), "alike")


def test_a_wrong_token_is_refused_in_words_and_the_right_one_lasts(visit, model):
    page = visit("#user?id=13", token=None)
    expect(page.get_by_label("Token")).to_be_focused()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_label("Token").fill("wrong ключ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.reload()

    expected = model.recommend(13, why=True)
    expect_list(page, model, expected)
    expect(page.locator("#picks .why")).to_have_text(list(expected["why"]))
    assert TOKEN not in page.url


def test_a_slow_failed_or_stopped_server_leaves_nothing_stale(visit, model):
    page, held = visit("#user?id=13"), []
    expect(names(page)).to_have_count(10)

    page.route("**/recommend", lambda route: held.append(route))
    search(page, "14")
    expect(page.locator("#picks")).to_contain_text("Loading")
    expect(names(page)).to_have_count(0)
    held.pop().fulfill(status=502, body="<html>Bad Gateway</html>")
    expect(page.get_by_role("alert")).to_contain_text("The server failed, with status 502.")
    page.unroute("**/recommend")
    press(page, "Try again")
    expect_list(page, model, model.recommend(14))

    page.context.set_offline(True)
    page.get_by_role("link", name="Items").click()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    expect(page.locator("#view .name")).to_have_count(0)


def test_the_keyboard_reaches_the_picks_and_the_matches_at_once(visit, model):
    page = visit("#user?id=13")
    expect(names(page)).to_have_count(10)
    for key in "Tab", "Enter", "Tab":
        page.keyboard.press(key)
    expect(names(page).first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()

    page.get_by_label("Find an item").fill("book")
    expect(page.get_by_role("search")).to_contain_text("8 of 50 matches")
    for key in "ArrowUp", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_role("search")).to_contain_text("32 of 50 matches")
    page.keyboard.type(" twin")
    expect(page.get_by_role("search")).to_contain_text("No match.")
    page.get_by_label("Find an item").fill("twin")
    twins = page.get_by_role("option").locator("code")
    expect(twins).to_have_count(2)
    ids = twins.all_inner_texts()
    assert set(ids) == {"9", "12"}
    for key in "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".subject code")).to_have_text(ids[1])


def test_every_view_fits_a_phone_with_its_list_on_the_first_screen(visit):
    page = visit(width=340)
    scrollers = """[...document.querySelectorAll("main *")].filter((x) =>
        ["auto", "scroll"].includes(getComputedStyle(x).overflowY) && x.checkVisibility()).length"""
    for address in f"user?id={LONG_ID}", "item?id=13", "visitor?click=13&where=price<6", "model":
        page.evaluate("(address) => { location.hash = address; }", address)
        expect(page.locator(".subject > small")).to_contain_text(address[:4], ignore_case=True)
        expect(page.locator(".loading")).to_have_count(0)
        expect(page.locator(".name, .verdict").first).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        assert page.evaluate(scrollers) == 0


def test_a_long_history_has_dates_and_ratings_and_is_all_reachable(visit, model):
    page = visit(f"#user?id={LONG_ID}")
    history = page.locator("#history")
    expect(history).to_contain_text("25 items, 24 liked")
    expect(history.locator("li").first).to_contain_text(
        re.compile("not liked.*2023-12-08.*rated 1")
    )

    for number, first in (2, 14), (3, 4):
        press(page, "Older")
        expect(history.get_by_label("Page")).to_have_value(str(number))
        expected = model.titles(range(first, max(first - 10, -1), -1))
        expect(names(page, "history")).to_have_text(expected)


def test_users_text_stays_text_and_long_ids_stay_whole(visit):
    rule = quote(f"brand!={MARKUP}x", safe="")
    page = visit(f"#visitor?click=0&click=3&cart={quote(MARKUP)}&where={rule}")
    expect(names(page, "clicks")).to_have_text([MARKUP, TITLES[3]])
    expect(page.locator("#cart")).to_contain_text("not in the model")
    page.get_by_label("Add an item").fill("onerror")
    expect(page.get_by_role("listbox")).to_contain_text(MARKUP)
    press(page, "Add a rule")
    page.locator("[name=column]").select_option("brand")
    expect(page.locator("#rule-choices")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None

    page = visit(f"#visitor?where=title=Book {LONG_ID}")
    expect(page.locator("#picks code")).to_have_text(str(LONG_ID))


def test_an_item_of_two_categories_counts_in_full_in_each(visit):
    page = visit("#visitor?click=1&click=2&click=3")
    expect(page.locator("#mix .bars")).to_contain_text(["horror3 of 3 choices10 of 10 picks"])
    expect(page.locator("#mix")).to_contain_text("drama2 of 3 choices")


def test_the_verdict_is_that_of_fit_and_only_a_clear_win_is_green(visit, model, server):
    page = visit("#model")
    expect(page.locator(".verdict.win")).to_contain_text(model.card.validation.verdict[1:])
    expect(page.locator("#view")).to_contain_text(meaning_of("ease"))

    slight = {"over_popularity": Interval(mean=0.01, low=-0.01, high=0.03)}
    doubtful = model.card.validation.model_copy(update=slight)
    about = server.get("/explore/model").json() | {"evidence": describe_validation(doubtful)}
    page.route("**/explore/model*", lambda route: route.fulfill(json=about))
    page.reload()
    expect(page.locator(".verdict")).to_contain_text(doubtful.verdict[1:])
    expect(page.locator(".bars b").first).to_have_text("popular items")
    expect(page.locator(".win, .accented")).to_have_count(0)


def test_the_api_docs_need_no_other_host(visit):
    expect(visit("docs").get_by_text("/similar").first).to_be_visible()


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("red lunch bag", [7]),
        ("lunch  bag   red", [7]),
        ("The Matrix", [1, 2]),
        ("matrix 1999", [1]),
        ("It", [3, 4, 6]),
        ("AMELIE", [8]),
        ("matrix (", {1, 2}),
        (".*", []),
    ],
)
def test_words_match_in_any_order_and_the_closest_comes_first(server, text, best):
    answer = server.get("/explore/search", params={"kind": "item", "text": text}).json()
    assert type(best)(int(each["item"]) for each in answer["found"]) == best
    assert answer["total"] == len(best)


def test_the_first_user_shown_has_a_history(server, model):
    user = server.get("/explore/model").json()["examples"]["user"]
    likes = model.data.liked.sum(axis=1)
    assert server.get("/explore/history", params={"user": user}).json()["liked"] >= likes.mean()


def test_a_history_has_posted_events_and_loses_an_erased_user(server):
    def history():
        return server.get("/explore/history?user=89").json()

    event = {"user": 89, "item": LONG_ID, "rating": 4}
    server.post("/events", json={"events": [event]}).raise_for_status()
    assert history()["items"][0].items() >= {"item": str(LONG_ID), "rating": "4"}.items()

    server.delete("/users/89").raise_for_status()
    assert history()["total"] == 0
    assert server.get("/explore/search?kind=user&text=89").json()["found"] == [
        {"user": str(LONG_ID), "likes": 24}
    ]


def test_every_signal_of_auto_is_explained():
    signals = [x for name, spec in DEFAULT_SCORERS.items() for x in spec.signals(name, 0)]
    assert [each for each in signals if meaning_of(each) is None] == []
