"""What a name means, and what a key or another user of the machine may see."""

import pytest

from tests.support.data import matrix_body, quick_body, vector_body
from tests.support.fixtures import on_both_databases
from tests.support.processes import bytes_of
from tests.support.signals import bumps, mutants
from tests.support.tables import record_body, records


@on_both_databases
def test_a_bare_name_is_the_promoted_version(api):
    def means(ref):
        return api.ok("GET", f"/models/{ref}")["version"]

    for _ in range(2):
        api.train(quick_body(name="liver"))
    assert (means("liver"), means("liver@latest")) == (2, 2)
    api.ok("PUT", "/models/liver/aliases/production", json={"version": 1})
    assert (
        means("liver"),
        means("liver@latest"),
        api.ok("GET", "/models/liver/prototypes")["model"],
    ) == (
        1,
        2,
        "liver:1",
    )
    assert api.delete("/models/liver/aliases/latest").status_code == 404
    api.ok("PUT", "/models/liver/aliases/latest", json={"version": 1})
    assert means("liver@latest") == 1


@pytest.mark.parametrize("change", ["positive", "classes", "kind"])
def test_another_question_under_a_name_needs_redefine(api, change):
    name = f"question-{change}"
    api.train(quick_body(name=name))
    other = {
        "positive": quick_body(positive_class="control"),
        "classes": matrix_body(30, 3),
        "kind": vector_body(),
    }[change]
    other |= {
        "name": name,
        "algorithm": "median-glvq",
        "params": {},
        "validation": {"folds": 0},
    }
    assert api.post("/train", json=other).status_code == 409
    assert api.train(other | {"redefine": True}) == f"{name}:2"
    exported = api.ok("GET", f"/models/{name}:1/export")
    assert api.post("/models/import", json=exported).status_code == 409
    assert (
        api.post(
            f"/models/{name}:1/derive", json={"unclassified_below": 0.7}
        ).status_code
        == 409
    )
    assert api.ok("POST", "/models/import?redefine=true", json=exported)["version"] == 3


def test_two_queued_jobs_cannot_give_one_name_two_questions(api):
    with api.process.paused():
        jobs = [
            api.submit(quick_body(name="two-questions", positive_class=each))
            for each in ("case", "control")
        ]
    assert [api.job(each, 60)["status"] for each in jobs] == ["succeeded", "failed"]


def test_recalibrating_on_reversed_labels_is_refused(api):
    new = vector_body(seed=1)
    reply = api.post(
        "/models/vectors/recalibrate",
        json={"vectors": new["vectors"], "labels": new["labels"][::-1]},
    )
    assert (reply.status_code, "swapped" in reply.text) == (422, True)


def test_a_predict_key_sees_no_training_patients_data(local_site):
    trainer, reader, api = (
        local_site.key("train"),
        local_site.key("predict"),
        local_site.serve_inline(),
    )
    api.headers.update(trainer)
    (series, waves), (sequences, genes), quick = (
        bumps(10),
        mutants(10),
        {"validation": {"folds": 0}},
    )
    bodies = {
        "records": (record_body(40), records(1, 1), "positions"),
        "series": (
            {
                "series": series,
                "labels": waves,
                "metric": "dtw",
                "algorithm": "median-glvq",
            },
            series[:1],
            "object",
        ),
        "sequences": (
            {
                "sequences": sequences,
                "labels": genes,
                "metric": "edit",
                "algorithm": "median-glvq",
            },
            sequences[:1],
            "object",
        ),
        "vectors": (vector_body(algorithm="median-glvq"), [[50] * 4], "vector"),
    }
    for kind, (body, new, field) in bodies.items():
        model = api.train(body | quick)
        for headers, sees in ((trainer, True), (reader, False)):
            first = api.ok("GET", f"/models/{model}/prototypes", headers=headers)[
                "prototypes"
            ][0]
            assert (
                field in first,
                bool({"object", "vector", "positions"} & set(first)),
            ) == (sees, sees)
            found = api.ok(
                "POST",
                "/predict",
                json={"model": model, kind: new, "explain": True},
                headers=headers,
            )["predictions"][0]["explanation"]
            shown = any(each["id"] for each in found.get("traces", ())) or any(
                "positions" in each for each in found.get("differences", ())
            )
            assert shown == (sees and kind in ("series", "sequences"))
            page = api.get(f"/models/{model}/report.html", headers=headers).text
            assert (
                any(
                    words in page
                    for words in ("Its values", "Prototypes of", "Where they differ")
                )
                == sees
            )
    paths = [
        ("POST", f"/models/{model}/evaluate"),
        ("POST", "/compare"),
        ("POST", "/compare.html"),
        ("GET", f"/models/{model}/log"),
    ]
    paths += [
        ("GET", f"/models/{model}/monitor"),
        ("GET", f"/models/{model}/monitor.html"),
        ("POST", "/models/m/outcomes"),
    ]
    assert {api.request(*each, headers=reader).status_code for each in paths} == {403}
    paths = [
        ("PUT", "/models/m/logging"),
        ("POST", "/log/forget"),
        ("POST", "/webhooks"),
        ("GET", "/webhooks"),
    ]
    assert {api.request(*each).status_code for each in paths} == {403}


def test_a_deleted_models_site_names_leave_the_databases_files(api, shared_site):
    model = api.train(
        matrix_body(
            algorithm="median-glvq",
            validation={"sites": ["St-Zelda"] * 20 + ["St-Yann"] * 20},
        )
    )

    def holders():
        return [
            path.name
            for path in shared_site.data.rglob("*")
            if path.is_file() and b"St-Zelda" in bytes_of(path)
        ]

    assert holders()
    api.ok("DELETE", f"/models/{model}")
    assert holders() == []


@pytest.mark.faults
def test_only_the_owner_may_read_the_files_also_of_an_earlier_release(local_site):
    local_site.serve_inline().train(quick_body())
    local_site.inline.pop().stop()
    for path in [local_site.data, *local_site.data.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    local_site.serve().train(quick_body())
    modes = {
        str(path): path.stat().st_mode & 0o077
        for path in local_site.data.rglob("*")
        if path.is_file()
    }
    assert len(modes) >= 3
    assert set(modes.values()) == {0}, modes
