import http.client
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from serving import items_of, served

import graftrec
from graftrec.server.handlers import answers
from graftrec.server.loading import LoadedModel, Snapshot
from graftrec.server.schemas import RecommendRequest

BODIES = [
    {"user": 1},
    {"user": "1", "k": 3, "why": True},
    {"user": 2, "repeats": True},
    {"user": 2, "history": [1, 4, 4, 2], "exclude": [8, 11]},
    {"user": 3, "only": [3, 5, 6, 7, 9, 12]},
    {"user": 4, "only": [1, 2]},
    {"user": "nobody"},
    {"history": [1, "4", "no such item"]},
    {"history": [3, 6], "why": True},
    {"history": [2, {"item": 8, "rating": 1}, {"item": 11, "rating": 5, "time": 3}]},
    {"attributes": {"town": "t2"}, "why": True},
    {"user": 1, "attributes": {"town": "t2"}},
    {"user": 1, "where": ["price<4", "kind=k1|k2"], "why": True},
    {"user": 2, "where": ["price<4", "kind=k1|k2"]},
    {"user": 1, "max_per": {"kind": 4, "price": 2}},
    {"user": 1, "boost": {"kind=k0": 1000, "price>=5": 0.5}},
    {"user": 1, "cart": [3, 6]},
    {"cart": [3, "no such item"]},
    {"history": [{"item": 2, "rating": 5}], "cart": [3], "where": ["price>0"]},
    {"history": [1, 4, 2], "diversify": True},
    {"history": [1, 4, 2], "diversify": 0.9, "diversify_by": "kind"},
    {},
]
SIMILAR = [
    {"item": 2, "k": 30},
    {"item": 2, "why": True},
    {"item": "3", "kind": "together", "why": True},
    {"item": 3, "kind": "together", "only": [3, 5, 6, 7, 9], "exclude": [6]},
    {"item": 4, "where": ["price<5"], "max_per": {"price": 2}, "boost": {"price=1": 3}},
]


def in_address(body):
    """The fields of a POST, as a GET takes them."""
    query = {key: json.dumps(x) if key == "attributes" else x for key, x in body.items()}
    for key, joint in ("max_per", "="), ("boost", ":"):
        if key in body:
            query[key] = [f"{rule}{joint}{value}" for rule, value in body[key].items()]
    return query


def in_python(shop, user="new", history=None, attributes=None, **rest):
    rows = [x if isinstance(x, dict) else {"item": x} for x in history or ()]
    history = pd.DataFrame(rows).assign(user=user) if rows else None
    users = attributes and pd.DataFrame([{"user": user, **attributes}])
    return shop.recommend(user, history=history, users=users, **rest)


def assert_same(answer, expected):
    picks = pd.DataFrame(answer["items"])
    assert picks["item"].tolist() == expected["item"].tolist()
    assert picks["score"].tolist() == pytest.approx(expected["score"].tolist(), rel=1e-3)
    assert list(picks.get("why", [])) == list(expected.get("why", []))
    if "basis" in expected:
        assert {answer["basis"]} == set(expected["basis"])
        assert answer["personal"] == (answer["basis"] != "popularity")


@pytest.mark.parametrize("body", BODIES, ids=str)
def test_an_answer_is_the_python_apis(client, shop, body):
    assert_same(client.post("/recommend", json=body).json(), in_python(shop, **body))


def test_requests_that_arrive_together_get_their_own_answers(client, shop):
    expected = [in_python(shop, **body) for body in BODIES]

    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda body: client.post("/recommend", json=body).json(), BODIES * 20)

    for answer, right in zip(answers, expected * 20, strict=True):
        assert_same(answer, right)


@pytest.mark.parametrize(
    "body", [x for x in BODIES if x and '"item"' not in json.dumps(x)], ids=str
)
def test_a_get_takes_the_fields_of_a_post(client, shop, body):
    assert_same(client.get("/recommend", params=in_address(body)).json(), in_python(shop, **body))


def test_a_batch_is_answered_in_order_and_names_the_request_at_fault(client, shop):
    results = client.post("/recommend/batch", json={"requests": BODIES}).json()["results"]
    for answer, body in zip(results, BODIES, strict=True):
        assert_same(answer, in_python(shop, **body))

    for bad, cause in ({"k": 0}, "requests.1.k: "), ({"after": "x"}, "requests.1: after"):
        response = client.post("/recommend/batch", json={"requests": [{"user": 1}, bad]})
        assert response.json()["detail"].startswith(cause)


def test_pages_are_the_parts_of_one_long_list(client):
    whole, pages, after = items_of(client.get("/recommend?user=1&k=100")), [], None
    while after or not pages:
        answer = client.post("/recommend", json={"user": 1, "k": 7, "after": after})
        assert items_of(answer) == items_of(
            client.get(f"/recommend?user=1&k=7&offset={len(pages)}")
        )
        pages, after = pages + items_of(answer), answer.json()["next"]

    assert pages == whole


def test_no_item_comes_twice_if_scores_change_between_pages(client):
    first = client.post("/recommend", json={"history": [1], "k": 25})
    later = client.post("/recommend", json={"history": [1, 2], "after": first.json()["next"]})

    assert len({*items_of(first), *items_of(later)}) == 35


@pytest.mark.parametrize("body", SIMILAR, ids=str)
def test_similar_items_are_the_python_apis(client, shop, body):
    expected = shop.similar(**{"ids" if key == "item" else key: x for key, x in body.items()})

    assert_same(client.post("/similar", json=body).json(), expected)
    assert_same(client.get("/similar", params=in_address(body)).json(), expected)


@pytest.mark.parametrize("options", [{}, {"k": 5, "repeats": True}])
def test_an_audience_is_the_python_apis(client, shop, options):
    expected, body = shop.audience(3, **options), {"item": 3, **options}

    for response in client.post("/audience", json=body), client.get("/audience", params=body):
        users = pd.DataFrame(response.json()["users"])
        pd.testing.assert_frame_equal(users, expected[["user", "score"]], check_dtype=False)


def test_each_pair_gets_a_score_or_a_reason(client, shop):
    pairs = [{"user": x, "item": y} for x, y in [(2, 7), ("new", 1), (1, "new"), (1, 4), (2, 7)]]

    rows = pd.DataFrame(client.post("/score", json={"pairs": pairs}).json()["scores"])

    assert rows[["user", "item"]].astype(str).equals(pd.DataFrame(pairs).astype(str))
    assert rows["reason"].fillna("").tolist() == ["", "unknown user", "unknown item", "", ""]
    expected = shop.score(pd.DataFrame(pairs))["score"].tolist()
    assert rows["score"].tolist() == pytest.approx(expected, rel=1e-3, nan_ok=True)
    assert client.post("/score", json={"pairs": []}).json()["scores"] == []


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ({"where": ["kind!=secret"]}, 'no item has the kind "secret"'),
        ({"attributes": {"town": "t1", "secret": 1}}, 'no use for "secret"'),
        ({"history": [{"item": 1, "secret": 1}]}, 'no use for "secret"'),
    ],
)
def test_what_has_no_effect_is_told_to_the_caller_and_not_to_the_log(client, body, note):
    for _ in range(2):
        [told] = client.post("/recommend", json=body).json()["notes"]
        assert note in told
    assert client.post("/recommend", json={"user": 1}).json()["notes"] == []
    assert "secret" not in client.log.read_text()


def test_the_get_routes(client, shop):
    assert_same(client.get("/recommend?user=7&k=4").json(), shop.recommend(7, k=4))
    assert client.get("/similar?item=2").status_code == 200
    assert client.get("/health").json()["status"] == "ok"
    assert (
        'graftrec_request_seconds_count{route="/similar",status="200"}'
        in client.get("/metrics").text
    )


def test_unknown_items_are_told_to_the_caller_and_not_to_the_log(client):
    for history in (["secret", 1], [{"item": "secret", "rating": 5}, 1]):
        assert client.post("/recommend", json={"history": history}).json()["unknown"] == ["secret"]
    assert "secret" not in client.log.read_text()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 422, "Invalid JSON"),
        (b"\xff", 422, "Invalid JSON"),
        (b"[" * 100_000, 422, "Invalid JSON"),
        (b'{"k": 0}', 422, "k: "),
        (b'{"k": 1001}', 422, "1000"),
        (b'{"k": 101, "why": true}', 422, "at most 100"),
        (b'{"user": " "}', 422, "user"),
        (b'{"user": "\\ud800"}', 422, "Invalid JSON"),
        (b'{"users": 1}', 422, "users: Extra"),
        (b'{"history": [%s1]}' % (b"1," * 10_000), 422, "10000"),
        (b'{"history": [{"item": 1, "rating": "good"}]}', 422, "is not a number"),
        (b'{"history": [{}]}', 422, "item"),
        (b'{"attributes": {"colour": "red"}}', 422, "town"),
        (b'{"history": [{"user": 2, "item": 1}]}', 422, 'is of the user "2"'),
        (b'{"where": ["colour=red"]}', 422, 'no item column "colour"'),
        (b'{"where": ["price"]}', 422, "cannot read the rule"),
        (b'{"where": ["price<cheap"]}', 422, "takes a number"),
        (b'{"max_per": {"kind": 0}}', 422, "cannot read the cap"),
        (b'{"max_per": {"kind": "two"}}', 422, "max_per.kind: "),
        (b'{"boost": {"kind=k1": -1}}', 422, "cannot read the boost"),
        (b'{"diversify": 2}', 422, "from 0 to 1"),
        (b'{"diversify": true, "offset": 10}', 422, "page it with after"),
        (b'{"offset": 995}', 422, "at most 1000"),
        (b'{"after": "x"}', 422, "an earlier answer"),
        (b'{"exclude": [1], "exclude": [2]}', 422, '"exclude" takes one value'),
        (b'{"\\ud800": 1, "\\ud800": 2}', 422, "takes one value"),
        (b'{"only": [%s[]]}' % (b"[]," * 50_000), 422, "50,000 lists"),
        (json.dumps(dict.fromkeys(range(501))).encode(), 422, "501 keys"),
        (b" " * 2_000_001, 413, "limit"),
    ],
    ids=lambda each: str(each)[:40],
)
def test_a_bad_body_gets_its_cause(client, body, status, cause):
    response = client.post("/recommend", content=body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_attributes_are_refused_by_a_model_that_cannot_use_them(clubs, tmp_path):
    graftrec.fit(*clubs.tables, model="ease", validate="none").save(tmp_path / "m")
    snapshot = Snapshot.from_model(LoadedModel(tmp_path / "m"), None)

    with pytest.raises(graftrec.GraftrecError, match="uses no user features"):
        answers(snapshot, [RecommendRequest(attributes={"town": "t1"})], {})


def test_a_bad_query_gets_its_cause(client):
    assert "user: Field required" in client.get("/recommend").json()["detail"]
    assert client.get("/similar?item=none").status_code == 404
    assert client.get("/audience?item=none").status_code == 404


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("/recommend?user=1&user=2", '"user" takes one value'),
        ("/recommend?user=1&K=3", "This route takes only, exclude"),
        ("/recommend?user=1&exclude[]=3", 'no parameter "exclude[]"'),
        ("/recommend?user=1&exclude=3,4", "exclude=A&exclude=B"),
        ("/recommend?user=1&exclude=[3]", "exclude=A&exclude=B"),
        ("/recommend?user=1&only=", "only"),
        ("/recommend?user=1&repeats=maybe", "repeats"),
        ("/recommend?attributes=town", "KEY=VALUE"),
        ("/recommend?attributes={town", "Invalid JSON"),
        ("/recommend?attributes=town=t1&attributes=town=t2", '"town" takes one value'),
        ("/similar?item=1&kind=near", "'alike' or 'together'"),
        ("/similar?item=1&exclude=3,4", "exclude=A&exclude=B"),
        ("/audience?item=1&why=true", 'no parameter "why"'),
        ("/similar?item=1&k=2&k=3", '"k" takes one value'),
        ("/similar?item=1&history=2", 'no parameter "history"'),
        ("/explore/search?kind=user&kind=item", '"kind" takes one value'),
        ("/explore/history?users=1", 'no parameter "users"'),
        ("/explore/model?k=1", 'no parameter "k"'),
        ("/health?verbose", 'no parameter "verbose"'),
        ("/metrics?name=x", 'no parameter "name"'),
    ],
)
def test_no_parameter_is_ignored(client, address, cause):
    response = client.get(address)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(("repeats", "status"), [(900, 200), (1_100, 414), (50_000, 414)])
def test_a_long_address_gets_an_answer_and_no_reset(client, repeats, status):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, 60)
    with closing(connection):
        connection.request("GET", "/recommend?user=1" + f"&exclude={'x' * 91}" * repeats)
        response = connection.getresponse()

        assert response.status == status
        assert (b"100,000 bytes" in response.read()) == (status == 414)


def test_parameters_in_the_wrong_place_are_refused(client):
    assert client.post("/recommend?exclude=3", json={"user": 1}).status_code == 422
    assert client.request("GET", "/recommend?user=1", json={"exclude": [3]}).status_code == 422


def test_schemathesis_finds_no_server_error(shop, tmp_path):
    shop.save(tmp_path / "m")  # A server of its own, since this posts events and erases users.
    with served(tmp_path / "m") as client:
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{client.base_url}openapi.json",
        ]
        command += ["--checks=not_a_server_error,response_schema_conformance", "--seed=0", "-n15"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 12" in result.stdout
