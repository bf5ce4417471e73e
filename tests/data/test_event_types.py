"""Event types and outcome columns decide what is a like."""

import numpy as np
import pandas as pd
import pytest
from clean import likes, pairs, table
from planted import dataset

import graftrec
from graftrec import GraftrecError
from graftrec.io.event_words import LIKES, meaning_of

SPELLINGS = {
    "view": "view VIEWED pv PageView product_view detail-page-view view_item click CLICK_ITEM play"
    " listen watch video_start read share comment rate checkin download select_item review open",
    "cart": "cart addtocart AddToCart add_to_basket Product_Added added-to-bag begin_checkout",
    "purchase": "purchase buy transaction Order_Completed ordered booking checkout conversion",
    "save": "fav favourite Favorited add_to_wishlist bookmark save_for_later star watchlist_add",
    "follow": "follow subscribe install",
    "like": "like LIKED thumbs_up ThumbUp upvote love swipe_right super_like up interested",
    "dislike": "dislike Disliked thumbs_down THUMBSDOWN downvote down hide hidden block report"
    " not_interested NotInterested notinterested dont_like do_not_recommend swipe_left pass reject"
    " dismiss hate not_for_me show_less uninterested never_again negative mute",
    "refund": "refund Refunded return returned product_return cancel cancelled canceled"
    " order_cancelled cancel_order cancellation chargeback void purchase_reversed",
    "remove": "remove_from_cart removefromcart RemoveFromBasket cart_remove Product_Removed"
    " delete_from_cart uncart remove",
    "unsave": "unfavorite un-favourite remove_from_wishlist unbookmark unsave wishlist_remove",
    "unfollow": "unfollow unsubscribe uninstall cancel_subscription",
    "unlike": "unlike remove_like undo_upvote",
    "skip": "skip skipped track_skip",
    "impression": "impression IMPRESSIONS shown exposure view_item_list Product_List_Viewed"
    " not_clicked no_click ignored displayed payment_failed ad_impression",
    None: "retour 3 foo vote rated_1",
}


@pytest.mark.parametrize("meaning", SPELLINGS)
def test_usual_spellings(meaning):
    assert {x: meaning_of(x) for x in SPELLINGS[meaning].split() if meaning_of(x) != meaning} == {}


def is_liked(types, **rules):
    events = pd.DataFrame({"user": "ann", "item": "A", "event": types.split()})
    other = pd.DataFrame({"user": ["bob"], "item": "B", "event": "purchase"})
    return "ann" in likes(dataset(pd.concat([events, other]), **rules))


@pytest.mark.parametrize(
    "types",
    [
        "view",
        "cart remove_from_cart cart",
        "remove_from_cart cart",
        "view cart remove_from_cart",
        "cart remove_from_cart remove_from_cart purchase",
        "purchase purchase refund",
        "purchase refund purchase",
        "dislike like",
        "dislike purchase",
        "view hide unhide",
        "play play skip",
        "impression click impression",
        "like favorite unlike",
        "borrow return",
    ],
)
def test_sequences_that_end_as_a_like(types):
    assert is_liked(types)


@pytest.mark.parametrize(
    "types",
    [
        "dislike",
        "refund",
        "impression impression",
        "cart remove_from_cart",
        "view view cart purchase refund",
        "view view dislike view",
        "purchase dislike",
        "like like unlike",
        "follow unfollow",
        "play skip",
    ],
)
def test_sequences_that_do_not(types):
    assert not is_liked(types)


def test_times_decide_over_the_order_of_rows():
    events = table("user,item,action,ts / a,A,like,2 / a,A,hide,1 / a,B,hide,2 / a,B,like,1")
    assert likes(dataset(events)) == {"a": "A"}


def test_a_dislike_withholds_an_item_and_an_impression_does_not():
    events = table("user,item,event / a,A,hide / a,B,impression / a,C,buy / b,A,buy / b,B,buy")
    model = graftrec.fit(events, model="popular", validate="none", quiet=True)

    assert list(model.recommend("a", repeats=True)["item"]) == ["B", "C"]
    assert '"hide" = disliked (1)' in str(model.card.summary)


@pytest.mark.parametrize("name", ["event_type", "Behaviour", "type", "feedback", "what", "rating"])
def test_types_are_found_under_any_name(name):
    events = table(f"user,item,{name} / a,A,dislike / a,B,like / b,A,like / b,C,like")
    assert likes(dataset(events)) == {"a": "B", "b": "A C"}


@pytest.mark.parametrize(
    "column",
    [
        "type Movie TV Book Movie",
        "type review review review review",
        "event foo foo foo foo",
        "category Blocks Watches Toys Garden",
        "newsletter unsubscribed unsubscribed subscribed subscribed",
        "source search recommended email cart",
        "verified_purchase 0 1 0 1",
        "reordered 0 0 1 0",
        "previously_purchased 0 0 1 0",
        "purchased_online 0 1 1 0",
        "product_rating 1.5 4.5 1.5 5",
        "avg_rating 1 4 2 5",
        "amount 0 3.5 2 0",
        "account_status cancelled cancelled active active",
        "status paid pending partially_refunded shipped",
        "return_status not_returned none return_rejected no",
        "state WA OR CA NY",
        "completed 0 1 0 0",
        "dislikes 12 40 12 3",
        "order 0 1 0 1",
    ],
)
def test_other_columns_change_no_like(column):
    name, *values = column.split()
    events = table("user,item / a,A / a,B / b,A / b,C").assign(**{name: values})
    assert likes(dataset(events)) == {"a": "A B", "b": "A C"}


def test_an_unknown_type_stops_a_fit_until_it_is_explained(cli, write):
    path = write("e.csv", "user,item,event\na,A,kauf\na,A,retour\na,B,kauf\n")

    status, _, said = cli("inspect", path)

    assert status == 2
    assert '"kauf", "retour"' in said
    assert "--event" in said
    told = cli("inspect", path, "--event", "kauf=purchase", "--event", "Retour=refund")[1]
    assert '"retour" = undoes a purchase' in told
    assert dataset(path, event_col="none").liked.nnz == 2


def test_a_rare_unknown_type_counts_for_nothing(caplog):
    events = pd.DataFrame({"user": "a", "item": ["B"] + ["A"] * 200})
    assert likes(dataset(events.assign(event=["zap"] + ["view"] * 200))) == {"a": "A"}
    assert '"zap" count for nothing' in caplog.text


def test_weights_override_a_meaning_and_leave_the_others():
    assert is_liked("skip", weights={"skip": 0.5})
    assert not is_liked("view dislike", weights={"view": 1, "purchase": 5})
    assert not is_liked("cart remove_from_cart", weights={"cart": 3})


def test_a_refund_is_netted_by_its_quantity():
    rows = "a,A,sale,3 / a,A,refund,1 / a,B,sale,2 / a,B,refund,2 / a,C,view,0"
    assert likes(dataset(table(f"user,item,event,quantity / {rows}"))) == {"a": "A C"}


def test_the_value_of_a_rating_event_is_a_rating():
    rows = "a,A,rating,1 / a,B,rating,5 / a,C,watch,0.2"
    assert likes(dataset(table(f"user,item,event_type,event_value / {rows}"))) == {"a": "B C"}


@pytest.mark.parametrize(
    "column",
    [
        "clicked 0 1",
        "is_click False True",
        "Purchased no YES",
        "converted f t",
        "ad_clicked 0 1",
        "clicked_at null 2024-01-31",
        "weight -1 1",
        "amount -4.5 0",
        "rating_value 1 5",
        "would_recommend no yes",
        "status impression click",
        "item_returned Y N",
        "clicks 0 3",
        "play_count 0 17",
        "watched N Y",
        "outcome ignored clicked",
        "target -1 1",
        "vote down up",
        "thumb -1 1",
        "voted_up false true",
        "swipe left right",
        "reaction angry love",
        "sentiment negative positive",
        "returned 1 0",
        "is_refunded yes no",
        "disliked true false",
        "skipped True False",
        "order_status Cancelled Delivered",
        "status no-show attended",
        "payment_status failed ok",
        "my_status dropped completed",
    ],
)
def test_an_outcome_column_decides(column):
    name, bad, good = column.split()
    events = table("user,item / a,A / a,B / b,A / b,C").assign(**{name: [bad, bad, good, good]})
    assert likes(dataset(events)) == {"b": "A C"}


@pytest.mark.parametrize(
    ("rows", "liked"),
    [
        ("clicked / a,A,1 / a,A,0 / a,B, / a,C,0", "A"),
        ("is_click,is_like,is_hate / a,A,1,0,0 / a,B,0,1,0 / a,C,0,0,0 / a,D,1,0,1", "A B"),
        ("viewed,clicked,purchased / a,A,1,1,0 / a,B,1,0,0", "A"),
        ("plays,is_favorite / a,A,3,0 / a,B,9,1", "A B"),
        ("is_read,rating / a,A,0,5 / a,B,0, / a,C,1,1 / a,D,1,", "A D"),
        ("event,clicked / a,A,impression,1 / a,B,impression,0 / a,C,purchase,0", "A C"),
        ("event,direction / a,A,vote,up / a,B,vote,down / a,C,view,", "A C"),
        ("status / a,A,paid / a,A,refunded / a,B,voided", "A"),
        ("Cancelled at / a,A, / a,B,2024-01-31", "A"),
    ],
)
def test_outcome_columns_together(rows, liked):
    assert likes(dataset(table(f"user,item,{rows}"))) == {"a": liked}


def test_an_outcome_column_can_be_named_or_ignored():
    events = table("user,item,hit,clicked / a,A,0,1 / a,B,1,0")

    assert likes(dataset(events, outcome_cols="hit")) == {"a": "B"}
    assert likes(dataset(events, outcome_cols="none")) == {"a": "A B"}
    with pytest.raises(GraftrecError, match='no column "miss"'):
        dataset(events, outcome_cols="miss")


def test_types_that_are_all_likes_read_as_no_types_do():
    rng = np.random.default_rng(0)
    events = pd.DataFrame(rng.integers(12, size=(80, 3)), columns=["user", "item", "time"])

    typed, plain = dataset(events.assign(event=rng.choice(sorted(LIKES), 80))), dataset(events)

    assert (typed.likes.strength != plain.likes.strength).nnz == 0


def test_histories_and_test_rows_are_read_as_the_training_rows():
    events = table("user,item,clicked / a,A,1 / a,B,1 / b,C,1 / b,D,1 / b,A,0")
    model = graftrec.fit(events, model="itemcf", validate="none", quiet=True)
    history = table("user,item,clicked / z,A,0 / z,C,")

    assert model.recommend(history=history, k=1)["item"].item() == "D"
    assert pairs(model.data, model.data.disliked) == set()
    with pytest.raises(GraftrecError, match="no liked event"):
        graftrec.evaluate(model, table("user,item,clicked / a,C,0"))
