import http.client
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from fastapi import Request
from serving import items_of

from graftrec.server.http import parse_query
from graftrec.server.schemas import Parameters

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
    {},
]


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
    query = {key: json.dumps(x) if isinstance(x, dict) else x for key, x in body.items()}
    assert_same(client.get("/recommend", params=query).json(), in_python(shop, **body))


def test_a_field_of_any_type_is_read_from_a_query():
    class Rules(Parameters):
        where: tuple[str, ...] = ()
        max_per: dict[str, int] | None = None
        diversify: float = 0

    query = b"where=price<12&where=brand=a|b&max_per=brand=2&max_per=shop=1&diversify=0.5"
    parsed = parse_query(Request({"type": "http", "headers": [], "query_string": query}), Rules)

    assert parsed == Rules(
        where=("price<12", "brand=a|b"), max_per={"brand": 2, "shop": 1}, diversify=0.5
    )


def test_the_get_routes(client, shop):
    assert_same(client.get("/recommend?user=7&k=4").json(), shop.recommend(7, k=4))
    assert items_of(client.get("/similar?item=2&k=30")) == shop.similar(2, 30)["item"].tolist()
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


def test_a_bad_query_gets_its_cause(client):
    assert "user: Field required" in client.get("/recommend").json()["detail"]
    assert client.get("/similar?item=none").status_code == 404


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("/recommend?user=1&user=2", '"user" takes one value'),
        ("/recommend?user=1&K=3", "This route takes user, history"),
        ("/recommend?user=1&exclude[]=3", 'no parameter "exclude[]"'),
        ("/recommend?user=1&exclude=3,4", "exclude=A&exclude=B"),
        ("/recommend?user=1&exclude=[3]", "exclude=A&exclude=B"),
        ("/recommend?user=1&only=", "only"),
        ("/recommend?user=1&repeats=maybe", "repeats"),
        ("/recommend?attributes=town", "KEY=VALUE"),
        ("/recommend?attributes={town", "Invalid JSON"),
        ("/recommend?attributes=town=t1&attributes=town=t2", '"town" takes one value'),
        ("/similar?item=1&k=2&k=3", '"k" takes one value'),
        ("/similar?item=1&history=2", 'no parameter "history"'),
        ("/explore/search?kind=user&kind=item", '"kind" takes one value'),
        ("/explore/taste?users=1", 'no parameter "users"'),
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


def test_schemathesis_finds_no_server_error(client, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}openapi.json"]
    command += ["--checks=not_a_server_error,response_schema_conformance", "--seed=0", "-n100"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 5" in result.stdout
