"""What a file says about its own values must reach the answer."""

import numpy as np
import protolvq
import pytest
from protolvq.answering.query import Query
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError, answered
from protolvq.io.source import NO_LIMITS
from protolvq.workflows.batches import Batch
from scipy.spatial.distance import cdist

CODES = np.arange(40) % 2
POINTS = (np.random.default_rng(0).normal(size=(40, 3)) + 4 * CODES[:, None]).round(3)
IDS = [f"S{row:02}" for row in range(40)]
ASSAYS = ["10000-28", "10001-7", "10003-15"]
FAST = {"algorithm": "mroc-lvq", "n_jobs": 1}


def written(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def olink_long(checks):
    yield ["SampleID", "OlinkID", "Assay", "SampleQC", "NPX"]
    for row, check in enumerate(checks):
        for place, assay in enumerate(ASSAYS):
            yield [IDS[row], f"OID{place}", assay, check, POINTS[row, place]]


def olink_wide(checks):
    yield ["Assay", *ASSAYS, "QC Warning"]
    yield ["OlinkID", "OID0", "OID1", "OID2", ""]
    for row, check in enumerate(checks):
        yield [IDS[row], *POINTS[row], check]


def somascan(checks):
    yield from (["^HEADER"], ["^TABLE_BEGIN"], ["", "", "SeqId", *ASSAYS])
    yield ["SampleId", "RowCheck", "", "", "", ""]
    for row, check in enumerate(checks):
        yield [IDS[row], check, "", *POINTS[row]]


@pytest.mark.parametrize("export", [olink_long, olink_wide, somascan])
def test_a_new_sample_that_failed_quality_control_is_an_outlier(tmp_path, export):
    model = protolvq.train(vectors=POINTS, columns=ASSAYS, labels=CODES, **FAST)
    path = written(tmp_path / "new.txt", export(["PASS", "FAIL", "PASS"]))
    answers = model.predict(vectors=path)["predictions"]
    assert [answer["reason"] for answer in answers] == [None, "outlier", None]
    assert "quality control" in answers[1]["reason_detail"]

    batch = Batch(Query(), model.target, {"vectors": path}, NO_LIMITS, tmp_path)
    assert [row for chunk in batch for row in chunk.answers.rows(0, 3)] == answers


def test_pairs_with_another_column_than_in_training_are_asked_about(tmp_path):
    distances = cdist(POINTS, POINTS)

    def pairs(column, names):
        rows = [["a", "b", column]]
        for name, cells in zip(names, distances, strict=False):
            rows += [[name, *pair] for pair in zip(IDS, cells, strict=True)]
        return written(tmp_path / f"{column}.tsv", rows)

    labels = dict(zip(IDS, CODES.tolist(), strict=True))
    model = protolvq.train(
        dissimilarities=pairs("distance", IDS), labels=labels, **FAST
    )
    fields = {"dissimilarities": pairs("coverage", ["N1", "N2"])}
    with pytest.raises(InvalidInputError, match="the same measure") as refusal:
        model.predict(**fields)
    (yes,) = refusal.value.questions[0]["choices"]
    answers = model.predict(**answered(fields, yes))["predictions"]
    assert [answer["label"] for answer in answers] == ["0", "1"]


@pytest.mark.parametrize("kind", ["vectors", "records"])
@pytest.mark.parametrize("n_genes", [3, 300])
def test_htseqs_counters_are_no_features_in_json_either(kind, n_genes):
    genes = [f"gene{place}" for place in range(n_genes)]
    values = np.random.default_rng(0).lognormal(size=(40, n_genes + 1))
    fields = {kind: values, "columns": [*genes, "__no_feature"], "labels": CODES}
    assert dry_run(**fields)["reading"]["n_features"] == n_genes
    picked = dry_run(**fields, feature_names=["gene0", "__no_feature"])
    assert picked["reading"]["n_features"] == 2

    model = protolvq.train(**fields, **FAST)
    named = model.predict(**{kind: values}, columns=fields["columns"])
    assert model.predict(**{kind: values}) == named
