"""The papers' data sets as they are published. The files that are written here are made up."""

import gzip
import json

import pandas as pd
import pytest

from graftrec import GraftrecError
from graftrec.data.schema import Schema
from graftrec.studies.held_out import Shares, SplitPlan
from graftrec.studies.papers.datasets import find_tables
from graftrec.studies.reproducing import _read, _split

PAIRS = [(user, (user + step) % 30) for user in range(40) for step in range(20)]


def read(folder):
    return _read(find_tables(folder, "none"), Schema(), frozenset({"review"}))[0]


def columns(features):
    return features and {each.name: each.kind for each in features.encoders}


def json_lines(rows, dump=json.dumps):
    return "".join(dump(row) + "\n" for row in rows).encode()


def test_kkbox(write, tmp_path):
    rows = "".join(f"m{u}+/=,s{i}=,explore,Explore,online-playlist,{i % 2}\n" for u, i in PAIRS)
    write(
        "train.csv", "msno,song_id,source_system_tab,source_screen_name,source_type,target\n" + rows
    )
    write("train.csv.7z", b"7z")
    rows = "".join(f"m{u}+/=,{u % 3},{u // 2},,{u % 2 + 3},20110820,20170920\n" for u in range(40))
    write(
        "members.csv",
        "msno,city,bd,gender,registered_via,registration_init_time,expiration_date\n"
        + rows.replace(",,", ",male,", 9),
    )
    rows = "".join(f"s{i}=,2000,465|{i % 3},Band,,,{i % 2}.0\n" for i in range(30))
    write(
        "songs.csv", "song_id,song_length,genre_ids,artist_name,composer,lyricist,language\n" + rows
    )

    data = read(tmp_path)

    assert data.liked.nnz == len(PAIRS)
    assert list(columns(data.user_features)) == ["city", "bd", "gender", "registered_via"]
    assert columns(data.item_features) == {"genre_ids": "list", "language": "category"}


@pytest.mark.parametrize("year", [2014, 2018])
def test_amazon_reviews_with_their_metadata(write, tmp_path, year):
    reviews = (
        {"reviewerID": f"A{u}", "asin": f"00{i}", "overall": i % 5 + 1.0, "helpful": [0, 1]}
        | {"reviewText": "It works.", "unixReviewTime": 1_400_000_000 + 4_000_000 * i}
        for u, i in PAIRS
    )
    write("Video_Games_5.json.gz", gzip.compress(json_lines(reviews)))
    paths = [["Games", f"Kid's {i % 3}"] for i in range(30)]
    items = (
        {"asin": f"00{i}", "brand": f"b{i % 2}"}
        | ({"categories": [x]} if year == 2014 else {"category": x})
        for i, x in enumerate(paths)
    )
    write(
        "meta_Video_Games.json.gz",
        gzip.compress(json_lines(items, repr if year == 2014 else json.dumps)),
    )

    data = read(tmp_path)
    split = _split(SplitPlan("time", Shares.parse("72/8/20")), data, find_tables(tmp_path, "none"))

    assert data.liked.nnz == len(data.texts.reviews) == len(PAIRS)
    assert "kid's 1" in data.item_features.encoders[1].tokens
    cut = pd.Timestamp("2017-01-01T00:00+08:00").timestamp()
    assert split.known.events.time.max() < cut <= split.test.events.time.min()


def test_yelp(write, tmp_path):
    reviews = (
        {"review_id": f"r{u}-{i}", "user_id": f"u{u}", "business_id": f"-b{i}", "stars": i % 5 + 1}
        | {"useful": 0, "text": "Good.\nCheap.", "date": f"2018-07-{i + 1:02} 22:09:11"}
        for u, i in PAIRS
    )
    write("yelp_academic_dataset_review.json", json_lines(reviews))
    businesses = (
        {
            "business_id": f"-b{i}",
            "city": f"c{i % 2}",
            "categories": f"Food, Kind {i % 3}",
            "stars": 4.5,
            "hours": None,
        }
        for i in range(30)
    )
    write("yelp_academic_dataset_business.json", json_lines(businesses))

    data = read(tmp_path)

    assert data.liked.nnz == len(data.texts.reviews) == len(PAIRS)
    assert columns(data.item_features) == {"city": "category", "categories": "list"}


def test_kaggles_anime_counts_unrated_titles_and_keeps_users_with_twenty(write, tmp_path):
    write(
        "rating.csv",
        "user_id,anime_id,rating\n99,1,8\n" + "".join(f"{u},{i},-1\n" for u, i in PAIRS),
    )
    rows = "".join(f'{i},Title {i},"Drama, Kind {i % 3}",TV,12,8.1,{i}00\n' for i in range(30))
    write("anime.csv", "anime_id,name,genre,type,episodes,rating,members\n" + rows)

    data = read(tmp_path)

    assert data.liked.nnz == len(PAIRS)
    assert columns(data.item_features) == {"genre": "list"}


def test_lines_of_items_with_their_attributes(write, tmp_path):
    write("Toys.txt", "1 5 6 7\n2 6 8\n\n")
    write("Toys_item2attributes.json", '{"5": [1, 2], "6": [1], "7": [2], "8": [2, 3]}')

    data = read(tmp_path)

    assert data.liked.toarray().tolist() == [[1, 1, 1, 0], [0, 1, 0, 1]]
    assert set(data.item_features.encoders[0].tokens) == {"", "1", "2"}


def test_a_file_with_a_published_name_and_other_columns_is_refused(write, tmp_path):
    write("Books_5.json", '{"user": 1, "item": 2}\n')
    with pytest.raises(GraftrecError, match="reviewerID"):
        read(tmp_path)


def test_post_as_it_is_published(real_data):
    data = read(real_data / "post")

    assert (data.shape, len(data.events)) == ((500, 6000), 71_800)
    assert list(columns(data.item_features)) == ["category"]


def test_the_dated_split_of_movielens_has_the_papers_size(real_data):
    data, tables = read(real_data / "ml-1m"), find_tables(real_data, "ml-1m")

    split = _split(SplitPlan("time", Shares.parse("72/8/20")), data, tables)

    assert len(split.known.events) + len(split.test.events) == 827_373  # Its Table 2.
