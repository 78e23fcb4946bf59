"""A request that could mean two things is refused, and a date is read as a date."""

import json
import random

import orjson
import pytest
from protolvq.dataset.keys import check_json_keys
from protolvq.errors import InvalidInputError
from protolvq_service.intake.payload import parse_json
from protolvq_service.schemas.requests import PredictRequest

from tests.support.in_use import NEW, logged

ROW = '{"a": 50, "b": 50, "c": 50, "d": 50}'
TWICE = '{"a": 50, "b": 50, "c": 50, "d": 50, "\\u0061" : 51}'
SCALARS = [1, 2.5, None, "a:1", '":', " :", "{", "\\"]


def assert_refused(reply, key):
    assert reply.status_code == 422, reply.text
    assert f"'{key}' is given more than once" in reply.text.replace("&#39;", "'")


def random_json(rng, depth):
    """Give a JSON text, and whether a key was put twice into one of its objects."""
    shape = rng.choice(["scalar", "list", "object", "object"]) if depth else "scalar"
    if shape == "scalar":
        return json.dumps(rng.choice(SCALARS)), False
    members = [random_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    texts = [text for text, _ in members]
    has_repeat = any(repeat for _, repeat in members)
    if shape == "list":
        return f"[{','.join(texts)}]", has_repeat
    keys = rng.choices([*"abcdefghijklmnop", "é", '":', ""], k=len(texts))
    pairs = [
        json.dumps(key, ensure_ascii=rng.random() < 0.5)
        + rng.choice([":", " :", "\n: ", "\t:"])
        + text
        for key, text in zip(keys, texts, strict=True)
    ]
    return "{" + ",".join(pairs) + "}", has_repeat or len(set(keys)) < len(keys)


def is_refused(check, *arguments):
    try:
        check(*arguments)
    except InvalidInputError as error:
        return "more than once" in str(error)
    return False


def test_exactly_the_texts_with_a_repeated_key_are_refused():
    rng = random.Random(0)
    cases = [random_json(rng, 4) for _ in range(3000)]
    assert 200 < sum(has_repeat for _, has_repeat in cases) < 2000
    for text, has_repeat in cases:
        content = text.encode()
        parsed = orjson.loads(content)
        assert is_refused(check_json_keys, content, parsed, "body") == has_repeat, text
        body = b'{"model": "m:1", "covariates": [{"x": %s}]}' % content
        assert is_refused(parse_json, PredictRequest, body) == has_repeat, text


def test_a_repeat_is_found_wherever_it_lies_in_a_long_text():
    for length in range(2**18 - 25, 2**18 + 5):
        content = b'{"a": "%s", "a": 1}' % (b"x" * length)
        assert is_refused(check_json_keys, content, orjson.loads(content), "body")


def test_a_plain_table_is_not_parsed_a_second_time(monkeypatch):
    monkeypatch.delattr(json, "loads")
    body = f'{{"model": "m:1", "ids": ["a:b", "c"], "records": [{ROW}, {ROW}]}}'
    assert len(parse_json(PredictRequest, body.encode()).records) == 2


@pytest.mark.parametrize(
    ("path", "body", "key"),
    [
        (
            "/predict",
            f'{{"model": "x", "model": "vectors", "vectors": [{ROW}]}}',
            "model",
        ),
        ("/predict", f'{{"model": "vectors", "vectors": [{ROW}, {TWICE}]}}', "a"),
        ("/batches", f'{{"model": "vectors", "vectors": [{TWICE}]}}', "a"),
        ("/train", '{"params": {"epochs": 1, "epochs": 2}}', "epochs"),
        ("/models/vectors/outcomes", '{"labels": {"p": "case", "p": "control"}}', "p"),
        ("/log/forget", '{"ids": ["a"], "ids": ["b"]}', "ids"),
        ("/v2/models/vectors/infer", '{"inputs": [], "id": "a", "id": "b"}', "id"),
    ],
)
def test_a_body_with_a_key_twice_is_refused(api, path, body, key):
    assert_refused(api.post(path, content=body), key)


def test_json_within_a_part_a_field_or_a_tensor_is_checked_too(api):
    table = {"vectors": b"a,b,c,d\n50,50,50,50\n"}
    options = {"options": '{"model": "x", "model": "vectors"}'}
    assert_refused(api.post("/predict", files=table, data=options), "model")

    dictionary = b'[{"name": "a", "missing": "9", "missing": "8"}]'
    files = {"records": b"a,label\n1,x\n2,y\n", "dictionary": dictionary}
    assert_refused(api.post("/train", files=files), "missing")

    tensor = {"name": "records", "datatype": "BYTES", "shape": [1], "data": [TWICE]}
    assert_refused(api.post("/v2/models/vectors/infer", json={"inputs": [tensor]}), "a")

    answer = '{"text": "", "options": {"id_column": "a", "id_column": "b"}}'
    form = "/models/vectors/predict.html"
    data = {"data": table["vectors"]}
    assert_refused(api.post(form, files=data, data={"answer": answer}), "id_column")
    assert_refused(api.post(form, files=data, data={"kind": ["a", "vectors"]}), "kind")


def test_a_repeated_parameter_is_refused(api):
    assert_refused(api.get("/models/vectors/log?id=a&i%64=b"), "id")
    assert_refused(api.get("/models/vectors/monitor?since=2020-01-01&since="), "since")
    reply = api.post("/models/vectors/promote.html", content="alias=a&alias=b")
    assert_refused(reply, "alias")


@pytest.mark.parametrize(
    ("span", "count"),
    [
        ({"since": "20990101"}, 0),
        ({"until": "20990101"}, 1),
        ({"since": "20200101", "until": "2099-01-01T08:00:00+02:00"}, 1),
        ({"since": "1700000000", "until": "4070908800000"}, 1),
        ({"until": "1700000000.5"}, 0),
        ({"since": "", "until": "2020-01-01 08:00"}, 0),
    ],
)
def test_a_date_is_read_as_a_date(api, name, span, count):
    api.predict(name, vectors=NEW["vectors"][:1])
    assert len(logged(api, name, **span)) == count
    assert api.ok("GET", f"/models/{name}/monitor", params=span)["predictions"] == count


@pytest.mark.parametrize("route", ["log", "monitor", "monitor.html"])
@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("until=2027", "until: write a whole date"),
        ("until=2027-03", "until: write a whole date"),
        ("since=2027013108", "since: write a whole date"),
        ("since=20270101.5", "since: write a whole date"),
        ("since=01/02/2027", "since: write a whole date"),
        ("since=20271301", "month"),
        ("since=2027-01-02&until=2027-01-01", "is after until"),
    ],
)
def test_any_other_span_is_refused(api, route, query, message):
    reply = api.get(f"/models/vectors/{route}?{query}")
    assert reply.status_code == 422
    assert message in reply.json()["detail"]
