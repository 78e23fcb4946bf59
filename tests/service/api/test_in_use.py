"""The log, outcomes and the monitor."""

import io
import time
import uuid

import numpy as np
import pandas as pd
import pytest
from protolvq_service.jobs.monitoring import DriftWatch
from protolvq_service.store.prediction_log import PredictionLog
from protolvq_service.store.tables import entries, outcomes

from tests.support.data import vector_body
from tests.support.fixtures import on_both_databases
from tests.support.in_use import IDS, NEW, age, copy_of, logged
from tests.support.processes import bytes_of, until
from tests.support.receiver import Receiver


@on_both_databases
def test_the_log_is_off_until_turned_on_and_then_holds_every_way_of_asking(
    api, strict_api
):
    name, rows = copy_of(api), NEW["vectors"]
    strict_api.predict(name, vectors=rows[:1], ids=["early"])
    assert api.ok("GET", f"/models/{name}/logging") == {
        "name": name,
        "enabled": False,
        "keep_days": None,
    }
    api.ok("PUT", f"/models/{name}/logging", json={"keep_days": 400})
    (answer,) = strict_api.predict(
        name, vectors=[[50, 50, 50, 987654.5]], ids=["json"], explain=True
    )["predictions"]
    api.ok(
        "POST",
        "/predict",
        files={"vectors": b"id,a,b,c,d\nfile,50,50,50,50\n"},
        data={"options": f'{{"model": "{name}"}}'},
    )
    api.ok(
        "POST",
        f"/v2/models/{name}/infer",
        json={
            "inputs": [
                {
                    "name": "vectors",
                    "datatype": "FP64",
                    "shape": [1, 4],
                    "data": rows[0],
                }
            ]
        },
    )
    api.finish(
        api.ok(
            "POST",
            "/batches",
            json={"model": name, "vectors": rows[:1], "ids": ["batch"]},
        )["id"]
    )
    api.ok("DELETE", f"/models/{name}/logging")
    strict_api.predict(name, vectors=rows[:1], ids=["late"])
    found = logged(api, name)
    assert [each["id"] for each in found] == ["batch", None, "file", "json"]
    assert {
        field: found[-1][field] for field in ("label", "score", "reason")
    }.items() <= answer.items()
    with api.process.store.database.read() as connection:
        assert "9876" not in str(
            [
                row.answer
                for row in connection.execute(
                    entries.select().where(entries.c.name == name)
                )
            ]
        ).replace(str(answer["score"]), "")
    assert (
        api.ok("GET", "/audit", params={"action": "log"})["entries"][0]["model"] == name
    )


@on_both_databases
def test_the_log_is_paged_filtered_and_given_as_csv(api, name):
    api.predict(name, vectors=NEW["vectors"][:3], ids=["=old", "b", "c"])
    age(api, name, 10)
    api.predict(name, vectors=NEW["vectors"][:2], ids=["d", "b"])
    first = api.ok("GET", f"/models/{name}/log", params={"limit": 3})
    assert [
        each["id"]
        for each in first["entries"] + logged(api, name, before=first["next_before"])
    ] == [
        "b",
        "d",
        "c",
        "b",
        "=old",
    ]
    yesterday = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 86_400))
    assert [
        len(logged(api, name, **each))
        for each in ({"id": "b"}, {"since": yesterday}, {"until": yesterday})
    ] == [
        2,
        2,
        3,
    ]
    assert (
        pd.read_csv(io.StringIO(api.get(f"/models/{name}/log?format=csv").text))[
            "id"
        ].iloc[-1]
        == "'=old"
    )


@on_both_databases
def test_outcomes_come_late_in_part_and_corrected_and_give_evaluates_report(api, name):
    api.predict(name, vectors=NEW["vectors"][::-1], ids=IDS)
    age(api, name, 62)
    api.predict(name, vectors=NEW["vectors"], ids=IDS)
    path, truth = f"/models/{name}/outcomes", dict(zip(IDS, NEW["labels"], strict=True))
    first = api.ok(
        "POST",
        path,
        json={"labels": {IDS[0]: "case", IDS[70]: "case", "stranger": "case"}},
    )
    assert (first["matched"], first["unmatched"]) == (2, 1)
    text = "Results\n\nid;dx\n" + "".join(
        f"{key};{truth[key].upper() if row < 60 else ''}\n"
        for row, key in enumerate(IDS)
    )
    second = api.ok("POST", path, files={"labels": text.encode()})
    assert (second["matched"], second["corrected"], second["pending"]) == (60, 1, 20)
    api.ok("POST", path, json={"labels": {IDS[70]: None}})
    assert api.post(path, json={"labels": {IDS[1]: "flu"}}).status_code == 422
    found = api.ok("GET", f"/models/{name}/monitor")
    expected = api.ok(
        "POST",
        f"/models/{name}/evaluate",
        json={"vectors": NEW["vectors"][:60], "labels": NEW["labels"][:60]},
    )
    assert (found["predictions"], found["outcomes"]["count"]) == (160, 60)
    assert all(
        found["outcomes"]["report"][field] == expected[field]
        for field in ("auroc", "sensitivity", "confusion")
    )
    assert [
        (each["predictions"], each["outcomes"]["count"])
        for each in found["periods"]
        if each["predictions"]
    ] == [
        (80, 0),
        (80, 60),
    ]
    assert (
        found["validation"]["auroc"] == api.ok("GET", f"/models/{name}/report")["auroc"]
    )
    assert (found["drift"]["detected"], found["outcomes"]["warnings"]) == (False, [])


def test_outcomes_only_for_those_called_positive_draw_a_warning(api, name):
    answers = api.predict(name, vectors=NEW["vectors"], ids=IDS)["predictions"]
    api.ok(
        "POST",
        f"/models/{name}/outcomes",
        json={
            "labels": {
                each["id"]: "case" for each in answers if each["label"] == "case"
            }
        },
    )
    assert (
        "differ from the rest"
        in api.ok("GET", f"/models/{name}/monitor")["outcomes"]["warnings"][0]
    )


def test_one_sample_sent_again_and_again_is_no_drift(api, name):
    for _ in range(40):
        api.predict(name, vectors=NEW["vectors"][:1], ids=["control-sample"])
    assert not api.ok("GET", f"/models/{name}/monitor")["drift"]["detected"]


@on_both_databases
def test_drift_is_named_in_the_monitor_a_gauge_and_one_event(api, name):
    watch, gauge = (
        DriftWatch(api.process.store),
        f'protolvq_drift_detected{{model="{name}:1"}}',
    )
    with Receiver() as receiver:
        hook = api.ok(
            "POST",
            "/webhooks",
            json={"url": receiver.url, "events": ["drift.detected"]},
        )
        api.predict(name, vectors=NEW["vectors"])
        watch.check()
        assert f"{gauge} 0.0" in api.get("/metrics").text
        age(api, name, 40)
        for seed in (2, 3):
            api.predict(
                name,
                vectors=(
                    np.array(vector_body(100, seed=seed)["vectors"])
                    + np.eye(4)[3] * 1.5
                ).tolist(),
            )
            watch.check()
        until(
            lambda: (
                receiver.calls
                and not api.ok("GET", "/webhooks")["webhooks"][-1]["waiting"]
            )
        )
        api.ok("DELETE", f"/webhooks/{hook['id']}")
    assert [
        each["features"]
        for each in receiver.events("drift.detected")
        if each["model"] == f"{name}:1"
    ] == [["d"]]
    assert f"{gauge} 1.0" in api.get("/metrics").text
    found = api.ok("GET", f"/models/{name}/monitor")
    assert [
        each["drift"]["features"]
        for each in (found["periods"][0], found["periods"][-1], found)
    ] == [
        [],
        ["d"],
        ["d"],
    ]


@on_both_databases
@pytest.mark.parametrize("how", ["forget", "delete", "expire"])
def test_entries_and_their_outcomes_go_for_good(api, shared_site, name, how):
    secret, store = f"patient-{uuid.uuid4().hex}", api.process.store
    api.predict(name, vectors=NEW["vectors"][:2], ids=[secret, "other"])
    api.ok("POST", f"/models/{name}/outcomes", json={"labels": {secret: "case"}})
    if how == "forget":
        erased = api.ok("POST", "/log/forget", json={"ids": [secret]})
        assert (erased["entries"], erased["outcomes"]) == (1, 1)
        assert [each["id"] for each in logged(api, name)] == ["other"]
        assert (
            api.ok("GET", "/audit", params={"action": "forget"})["entries"][0]["detail"]
            == "1 ids, 1 entries"
        )
    elif how == "delete":
        api.ok("DELETE", f"/models/{name}:1")
    else:
        age(api, name, 401)
        assert logged(api, name) == []
        PredictionLog(store.database).expire()
    with store.database.read() as connection:
        assert not any(
            connection.execute(table.select().where(table.c.object_id == secret)).all()
            for table in (entries, outcomes)
        )
    until(
        lambda: (
            not any(
                secret.encode() in bytes_of(path)
                for path in shared_site.data.glob("protolvq.db*")
            )
        ),
        10,
    )
