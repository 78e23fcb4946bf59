"""A new kind of input is one folder and one table entry.

The table is read on import, so this needs a new process.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from protolvq import kinds
from protolvq.kinds import table


def test_a_folder_and_an_entry_reach_every_door(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", __name__, tmp_path], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-3000:]


def add_the_kind():
    kinds.__path__.append(str(Path(__file__).parents[2] / "support"))
    table.KINDS["colours"] = table.KindEntry(
        "colours",
        table.KeyedRows,
        "Objects with the field hex",
        "A table of paints",
        ("manhattan",),
        marker="Channel",
        tensor="json",
        has_panel=True,
        has_text_columns=True,
    )


def use_the_kind(folder):
    import protolvq
    from protolvq_service import Client, cli
    from typer.testing import CliRunner

    from tests.support.processes import Site

    rows = np.random.default_rng(0).integers(0, 40, (40, 3))
    rows[::2, 1] += 130
    colours, labels = (
        [{"hex": "#" + bytes(row.tolist()).hex()} for row in rows],
        ["leaf", "bark"] * 20,
    )
    lines = (f"p{row};{each['hex']};{labels[row]}" for row, each in enumerate(colours))
    (file := folder / "paints.csv").write_text(
        "Paints\nid;hex;label\n" + "\n".join(lines)
    )
    with Site(folder, {}) as site:
        api, options = (
            site.serve_inline(),
            {"positive_class": "leaf", "validation": {"folds": 2}},
        )
        with Client(api.url) as client:
            client.train(name="paints", colours=file, **options)
        expected = api.ok(
            "POST", "/predict", json={"model": "paints", "colours": colours}
        )["predictions"]
        assert [each["label"] for each in expected] == labels
        assert (
            api.ok("GET", "/models/paints/report")["findings"]["markers"][0]["name"]
            == "green"
        )
        assert ">Channel<" in api.get("/models/paints/report.html").text
        assert "A table of paints" in api.get("/train.html").text
        assert "Objects with the field hex" in api.get("/openapi.json").text
        assert api.ok("GET", "/v2/models/paints")["inputs"][0] == {
            "name": "colours",
            "datatype": "BYTES",
            "shape": [-1],
        }
        tensor = {
            "name": "colours",
            "datatype": "BYTES",
            "shape": [40],
            "data": list(map(json.dumps, colours)),
        }
        assert (
            api.ok("POST", "/v2/models/paints/infer", json={"inputs": [tensor]})[
                "outputs"
            ][0]["data"]
            == labels
        )
        job = api.ok("POST", "/batches", json={"model": "paints", "colours": colours})[
            "id"
        ]
        api.finish(job)
        assert api.ok("GET", f"/jobs/{job}/result")["predictions"] == expected
        assert (
            protolvq.load(api.ok("GET", "/models/paints/export")).predict(
                colours=colours
            )["predictions"]
            == expected
        )
    flags = (
        "--kind colours --metric manhattan --algorithm median-glvq --positive-class "
        "leaf --folds 0 --output"
    )
    assert (
        CliRunner()
        .invoke(cli.app, ["train", str(file), *flags.split(), str(folder / "m.json")])
        .exit_code
        == 0
    )
    assert [
        each["label"]
        for each in protolvq.load(folder / "m.json").predict(colours=file)[
            "predictions"
        ]
    ] == labels
    assert (
        protolvq.MedianGLVQ(metric="manhattan").fit(rows, labels).model_.space.kind
        == "vectors"
    )


if __name__ == "__main__":
    add_the_kind()
    use_the_kind(Path(sys.argv[1]))
