import numpy as np
import pandas as pd
import pytest
import torch
from planted import dataset, rich_events, whole_batch
from torch.nn import functional as F
from torch.testing import assert_close

import graftrec
from graftrec.evaluation.holdout import Holdout
from graftrec.nn import text_encoders
from graftrec.nn.graph import Graph
from graftrec.nn.sides import reviews
from graftrec.nn.text_encoders import Convolution, word_numbers

EVENTS = rich_events()


def test_a_word_is_not_cut_at_its_vowel_signs():
    numbers = word_numbers(pd.Series(["चाय पानी", "पानी चाय"]))

    assert np.count_nonzero(numbers, axis=1).tolist() == [2, 2]


def test_the_convolution_is_conv1d_with_a_maximum_over_each_texts_own_positions(monkeypatch):
    monkeypatch.setattr(text_encoders, "_BLOCK_TEXTS", 5)
    texts = pd.concat([EVENTS["review"], pd.Series(["", "unheard-of"])])
    read = Convolution(texts, word_dim=5, filters=6)
    read.bias.data.normal_(std=0.1)

    ours = read()

    vectors = F.pad(read.vectors, (0, 0, 1, 0))
    kernel = read.filters.weight.view(3, 6, 5).permute(1, 2, 0)
    rows = [row[: max(3, np.count_nonzero(row))] for row in word_numbers(texts)]
    dense = torch.stack([F.conv1d(vectors[x].T, kernel, read.bias).relu().amax(1) for x in rows])
    assert_close(ours, dense)
    weights = list(read.parameters())
    assert_close(*(torch.autograd.grad(x.sin().sum(), weights) for x in (ours, dense)))


@pytest.mark.parametrize("masked", [False, True])
def test_narre_is_a_loop_over_reviews_that_skips_those_of_the_pairs_to_predict(masked, monkeypatch):
    monkeypatch.setattr(reviews, "at_most", lambda matrix, count, rng: matrix)
    graph, batch, hidden = Graph(dataset(EVENTS)), None, set()
    narre = reviews.NARRE(reviews.ReviewSide.Config(side_dim=4), graph, 6).eval()
    if masked:
        batch = (whole := whole_batch(graph)).only(torch.arange(len(whole.positives)) % 2 == 0)
        hidden = set(zip(*(x.tolist() for x in batch.liked()), strict=True))

    users, _ = narre(batch)

    tower, read, table = narre.users, narre.read()[:, :4], graph.data.texts.reviews
    for user, ours in enumerate(users):
        rows = [
            (at, i)
            for at, (u, i) in enumerate(table[["user", "item"]].to_numpy())
            if u == user and (u, i) not in hidden
        ]
        logits = [tower.logit((tower.key(read[at]) + tower.other_ids[i]).relu()) for at, i in rows]
        mean = torch.cat(logits).softmax(0) @ read[[at for at, _ in rows]] if rows else read[0] * 0
        assert_close(ours, tower.own[user] + tower.last(mean))


def test_the_order_of_the_reviews_changes_nothing(clubs):
    def lists(events):
        model = "graphtransfer:side=reviews,epochs=2,side_epochs=2,lambda1=3"
        return graftrec.fit(events, model=model, validate="none", quiet=True).recommend()

    assert lists(clubs.reviewed).equals(lists(clubs.reviewed[::-1]))


@pytest.mark.parametrize("validate", ["random", "time"])
def test_a_held_out_review_never_reaches_the_towers(clubs, monkeypatch, validate):
    events = clubs.reviewed.assign(
        review=lambda x: "by " + x["user"].map(str) + " of " + x["item"].map(str)
    )
    read = []
    monkeypatch.setattr(
        text_encoders, "word_numbers", lambda texts: read.append(set(texts)) or word_numbers(texts)
    )

    model = "graphtransfer:side=reviews,epochs=1,side_epochs=1"
    graftrec.fit(events, model=model, validate=validate, quiet=True)

    train = Holdout(validate).split(dataset(events), np.random.default_rng(0)).train.events
    assert read[0] == {f"by {u} of {i}" for u, i in zip(train.user, train.item, strict=True)}
    assert read[0] < read[1] == set(events["review"])


def test_reviews_are_found_in_json_lines_and_are_not_saved(clubs, tmp_path, cli):
    events = clubs.reviewed.rename(columns={"review": "reviewText"})
    events.to_json(tmp_path / "reviews.json.gz", orient="records", lines=True)
    model = "graphtransfer:side=reviews,epochs=2,side_epochs=2"

    status, _, said = cli(
        "fit", tmp_path / "reviews.json.gz", "--model", model, "-o", tmp_path / "m"
    )

    assert status == 0
    assert 'text = "reviewText"' in said
    assert b"thing" not in (tmp_path / "m").read_bytes()


def test_a_text_column_that_no_part_reads_gets_a_note(clubs, caplog):
    graftrec.fit(clubs.reviewed, model="popular", text_col="review", quiet=True)
    assert "--text-col is not used" in caplog.text
