"""What a predict key sees of the training patients, and what it can work out."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.data import matrix_body, vector_body
from tests.support.signals import bumps, mutants
from tests.support.spectra import spectra
from tests.support.tables import abundance_body, counts, labels, record_body, records

QUICK = {"validation": {"folds": 0}}
FIELDS = ["crp", "ferritin", "albumin"]


@pytest.fixture
def site(local_site):
    """A server, whose own key may train, and the headers of a predict key."""
    trainer = local_site.key("train")
    reader = local_site.key("predict")
    api = local_site.serve_inline()
    api.headers.update(trainer)
    return api, reader


def patients():
    rng = np.random.default_rng(0)
    is_case = np.arange(120) % 2 == 0
    values = rng.lognormal(size=(120, 3)) * np.where(is_case, 3, 1)[:, None]
    table = pd.DataFrame(values, columns=FIELDS).rename(index="mrn{}x".format)
    return table, np.where(is_case, "case", "control").tolist()


def train_on_patients(api, kind, **options):
    table, classes = patients()
    body = {
        kind: table.to_dict("records"),
        "ids": list(table.index),
        "labels": classes,
        "positive_class": "case",
    }
    model = api.train(body | QUICK | options)
    listed = api.ok("GET", f"/models/{model}/prototypes")
    return model, table.loc[[case["id"] for case in listed["prototypes"]]]


def explained(api, headers, model, kind, rows):
    body = {"model": model, kind: rows, "explain": "all"}
    return api.ok("POST", "/predict", json=body, headers=headers)["predictions"]


def dissimilarities(answers, names):
    """Objects x cases, with NaN for what the replies do not tell."""
    rows = []
    for answer in answers:
        explanation = answer["explanation"]
        listed = explanation["prototypes"] + explanation["cases"]
        by_name = {case["id"]: case.get("dissimilarity") for case in listed}
        rows.append([by_name[name] for name in names])
    return np.array(rows, float)


def n_recovered(guesses, cases):
    """How many of the cases' values have a guess in their field, to four digits."""
    close = np.isclose(guesses[:, None], cases.to_numpy(), rtol=1e-4, atol=0)
    return int(close.any(axis=0).sum())


def test_crafted_rows_locate_exact_cases_only_with_a_train_key(site):
    api, reader = site
    model, cases = train_on_patients(
        api, "vectors", algorithm="median-glvq", standardize=False
    )
    # With d for the distance, d(0)^2 - d(e_j)^2 = 2 x_j - 1.
    crafted = pd.DataFrame(np.eye(4, 3, -1), columns=FIELDS).to_dict("records")

    def recovered(headers):
        listed = api.ok("GET", f"/models/{model}/prototypes", headers=headers)
        names = [case["id"] for case in listed["prototypes"]]
        answers = explained(api, headers, model, "vectors", crafted)
        squares = dissimilarities(answers, names) ** 2
        return n_recovered(((squares[0] - squares[1:] + 1) / 2).T, cases)

    assert recovered({}) == cases.size
    assert recovered(reader) == 0


def test_a_panels_weights_and_dissimilarities_give_back_only_tenths(site):
    api, reader = site
    model, _ = train_on_patients(api, "records")

    def positions(headers):
        """Between a scale's ends l and h, d(l) - d(h) = weight * (2 p - l - h)."""
        listed = api.ok("GET", f"/models/{model}/prototypes", headers=headers)
        names = [case["id"] for case in listed["prototypes"]]
        found = []
        for place, entry in enumerate(listed["panel"]):
            rows = [dict.fromkeys(FIELDS, 1) | {entry["name"]: x} for x in (0, 1e6)]
            answers = explained(api, headers, model, "records", rows)
            at_low, at_high = dissimilarities(answers, names)
            low, high = entry["positions"][0], entry["positions"][-1]
            for case, change in zip(
                listed["prototypes"], at_low - at_high, strict=True
            ):
                if "weights" in case and case["weights"][place]:
                    position = (change / case["weights"][place] + low + high) / 2
                    if low + 1e-9 < position < high - 1e-9:
                        found.append(position)
        return np.array(found)

    with_train_key = positions({})
    assert len(with_train_key) >= 3
    assert with_train_key == pytest.approx(with_train_key.round(1))
    assert len(positions(reader)) == 0


def test_the_bends_in_a_panels_answers_lie_at_no_patients_value(site):
    """An answer bends wherever a marker passes a knot, or a case's position."""
    api, reader = site
    model, cases = train_on_patients(api, "records")
    table, _ = patients()
    listed = api.ok("GET", f"/models/{model}/prototypes", headers=reader)
    offsets = np.array([1 - 1e-5, 1, 1 + 1e-5])

    def bends(name, value):
        rows = [dict.fromkeys(FIELDS, 1) | {name: x} for x in value * offsets]
        answers = explained(api, reader, model, "records", rows)
        log_odds = [answer["explanation"]["log_odds"] for answer in answers]
        before, after = np.diff(log_odds)
        return abs(after - before) > 1e-3 * abs(before) + 1e-13

    for entry in listed["panel"]:
        name = entry["name"]
        assert not np.isin(entry["values"], table[name]).any()
        assert not any(bends(name, value) for value in cases[name])
    first = listed["panel"][0]
    assert bends(first["name"], first["values"][-1])


def bodies():
    series, waves = bumps(10)
    sequences, genes = mutants(10)
    median = {"algorithm": "median-glvq"}
    return {
        "panel": ("records", record_body(40), records(2, 1)),
        "gower": ("records", record_body(40, metric="gower"), records(2, 1)),
        "taxa": ("abundances", abundance_body(), counts(2, 1).tolist()),
        "vectors": ("vectors", vector_body(algorithm="soft-median"), [[50] * 4]),
        "series": (
            "series",
            {"series": series, "labels": waves, "metric": "dtw"} | median,
            series[:1],
        ),
        "sequences": (
            "sequences",
            {"sequences": sequences, "labels": genes, "metric": "edit"} | median,
            sequences[:1],
        ),
    }


def test_no_route_or_page_tells_a_predict_key_an_id_or_a_cases_numbers(site):
    api, reader = site
    for name, (kind, body, new) in bodies().items():
        ids = [f"secret{number}" for number in range(len(body[kind]))]
        model = api.train(body | {"ids": ids, "name": name, "validation": {"folds": 2}})
        question = {"model": model, kind: new, "explain": "all"}

        def texts(headers, model=model, question=question):
            paths = ["", "/prototypes", "/dictionary", "/report", "/report.html"]
            paths += ["/panel.html", "/predict.html"]
            replies = [api.get(f"/models/{model}{p}", headers=headers) for p in paths]
            replies.append(api.get(f"/v2/models/{model}", headers=headers))
            replies.append(api.post("/predict", json=question, headers=headers))
            job = api.post("/batches", json=question, headers=headers).json()["id"]
            assert api.job(job, 60)["status"] == "succeeded"
            replies.append(api.get(f"/jobs/{job}/result", headers=headers))
            replies.append(api.get(f"/jobs/{job}/result?format=csv", headers=headers))
            return [reply.text for reply in replies]

        assert sum("secret" in text for text in texts({})) >= 5
        assert not any("secret" in text for text in texts(reader))

        listed = api.ok("GET", f"/models/{model}/prototypes", headers=reader)
        numbers = [f"case-{n + 1}" for n in range(len(listed["prototypes"]))]
        assert [case["id"] for case in listed["prototypes"]] == numbers
        assert "ranges" not in listed
        for case in listed["prototypes"]:
            assert set(case) == {"id", "label", "fuzzy_label", "undecided"}

        (theirs, *_), (own, *_) = (
            explained(api, headers, model, kind, new) for headers in ({}, reader)
        )
        explanation = own["explanation"]
        assert own["nearest_prototype"] in numbers
        assert own["responsibilities"] == theirs["responsibilities"]
        for case in explanation["cases"] + explanation["prototypes"]:
            assert set(case) == {"id", "label"}
        assert "differences" not in explanation
        assert not any(trace["id"] for trace in explanation.get("traces", ()))
        if name in ("panel", "taxa", "series"):
            assert explanation["features"] == theirs["explanation"]["features"]
        else:
            assert explanation["features"] is None


def test_the_inference_protocol_names_cases_by_the_key(site):
    api, reader = site
    model, cases = train_on_patients(api, "vectors", algorithm="median-glvq")
    # The larger request goes to a helper.
    for n_rows in (1, 20_000):
        tensor = {"name": "vectors", "datatype": "FP64", "shape": [n_rows, 3]}
        body = {"inputs": [tensor | {"data": [1.5] * 3 * n_rows}]}
        body["outputs"] = [{"name": "nearest_prototype"}]
        theirs, own = (
            api.ok("POST", f"/v2/models/{model}/infer", json=body, headers=headers)
            for headers in ({}, reader)
        )
        place = list(cases.index).index(theirs["outputs"][0]["data"][0])
        assert own["outputs"][0]["data"][0] == f"case-{place + 1}"


@pytest.mark.parametrize("first_id", [1001, "p1"])
def test_dissimilarities_may_be_keyed_by_either_name(site, first_id):
    api, reader = site
    ids = [str(1001 + n) if first_id == 1001 else f"p{n}" for n in range(60)]
    model = api.train(vector_body(algorithm="soft-median", ids=ids, **QUICK))
    listed = api.ok("GET", f"/models/{model}/prototypes")["prototypes"]
    own_ids = [case["id"] for case in listed]
    numbers = [f"case-{n + 1}" for n in range(len(listed))]
    row = np.linspace(1, 3, len(listed)).tolist()

    def risks(headers, **request):
        reply = api.ok("POST", "/predict", headers=headers, **request)
        return [answer["responsibilities"] for answer in reply["predictions"]]

    expected = risks({}, json={"model": model, "dissimilarities": [row]})
    for headers in ({}, reader):
        for names in (own_ids, numbers):
            keyed = dict(reversed(list(zip(names, row, strict=True))))
            body = {"model": model, "dissimilarities": [keyed]}
            assert risks(headers, json=body) == expected
            assert risks(headers, json=body | {"partial": True}) == expected

            table = pd.DataFrame([keyed], index=["new"])
            options = {"options": json.dumps({"model": model})}
            texts = [table.to_csv(), table.to_csv(index=False)]
            if not names[0].isdigit():
                texts.append(table.T.to_csv())
            for text in texts:
                files = {"dissimilarities": ("d.csv", text)}
                assert risks(headers, data=options, files=files) == expected

    # One known id does not bring a list of the others.
    body = {"model": model, "dissimilarities": [{own_ids[0]: 1.0}]}
    refusal = api.post("/predict", json=body, headers=reader)
    assert refusal.status_code == 422
    assert not any(repr(name) in refusal.text for name in own_ids[1:])

    # Nor does a partial row tell a right guess from a wrong one.
    assert api.post("/predict", json=body | {"partial": True}).status_code == 200
    guess = api.post("/predict", json=body | {"partial": True}, headers=reader)
    assert guess.status_code == 422

    # The next version's case-1 is another patient.
    body = {"model": model.partition(":")[0]}
    body["dissimilarities"] = [dict(zip(numbers, row, strict=True))]
    assert "pinned" in api.post("/predict", json=body, headers=reader).json()["detail"]


def test_training_ids_that_look_like_case_numbers_are_not_mixed_up(site):
    api, reader = site
    ids = [f"case-{n + 1}" for n in range(60)]
    model = api.train(vector_body(algorithm="soft-median", ids=ids, **QUICK))
    body = {"model": model, "dissimilarities": [dict.fromkeys(ids, 1.0)]}
    assert "fit both" in api.post("/predict", json=body, headers=reader).text


def test_a_matrix_model_keeps_its_ids_since_the_caller_measures(site):
    api, reader = site
    model = api.train(matrix_body(**QUICK))
    path = f"/models/{model}/prototypes"
    assert api.ok("GET", path, headers=reader) == api.ok("GET", path)


def test_a_search_confirms_no_cases_id_to_a_predict_key(site):
    api, reader = site
    model, cases = train_on_patients(api, "records")
    body = {"ids": list(cases.index)}
    assert api.ok("POST", "/prototypes/search", json=body)["models"]
    found = api.ok("POST", "/prototypes/search", json=body, headers=reader)
    assert found["models"] == []
    assert model in found["warnings"][0]


def test_the_ids_that_training_left_out_need_the_train_role(site):
    api, reader = site
    samples = spectra(20)
    samples[0]["intensity"] = [1.0] * len(samples[0]["mz"])
    body = {
        "spectra": samples,
        "ids": ["secret", *"abcdefghijklmnopqrs"],
        "labels": labels(20),
        "positive_class": "case",
        "validation": {"folds": 2},
    }
    model = api.train(body)
    paths = ["/models", f"/models/{model}"]
    paths += [f"/models/{model}/report", f"/models/{model}/report.html"]
    for path in paths:
        assert "secret" in api.get(path).text
        assert "secret" not in api.get(path, headers=reader).text
    as_browser = reader | {"Accept": "text/html"}
    for path in ("/", f"/models/{model}", f"/models/{model}/predict.html"):
        assert "secret" not in api.get(path, headers=as_browser).text
