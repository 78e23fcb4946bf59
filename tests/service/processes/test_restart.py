"""Public data, from training to a restart."""

import pytest

from tests.support.data import shared_matrix, shared_vectors


@pytest.mark.faults
def test_public_data_predicts_held_out_objects_identically_in_a_new_process(
    api, shared_site
):
    requests = {}
    for name in ("aural_sonar", "chromosomes_1100_edit"):
        matrix, labels = shared_matrix(name)
        new = matrix.index[::5]
        known = matrix.drop(index=new, columns=new)
        body = {
            "dissimilarities": known.to_numpy().tolist(),
            "ids": list(known.index),
            "labels": labels.to_dict(),
        }
        requests[name] = (
            body
            | (
                {"positive_class": "class1"}
                if labels.nunique() == 2
                else {"validation": {"folds": 2}}
            ),
            matrix.loc[new],
            labels[new],
        )
    vectors, labels = shared_vectors("prostate_evms_patients")
    new = vectors.index[::5]
    body = {
        "vectors": vectors.drop(index=new).to_numpy().tolist(),
        "labels": labels.drop(index=new).tolist(),
        "validation": {"folds": 2},
    }
    requests["prostate"] = body, vectors.loc[new], labels[new]

    asked = []
    for name, (body, new, truth) in requests.items():
        ref = api.train(body | {"name": name})
        ids = [
            each["id"]
            for each in api.ok("GET", f"/models/{ref}/prototypes")["prototypes"]
        ]
        fields = (
            {"vectors": new.to_numpy().tolist()}
            if "vectors" in body
            else {"dissimilarities": new[ids].to_dict("records")}
        )
        asked.append((ref, fields, reply := api.predict(ref, **fields)))
        assert (
            truth == [each["label"] for each in reply["predictions"]]
        ).mean() >= 0.65
    # A process that has seen nothing but the database and the stored files.
    fresh = shared_site.serve(workers=0)
    assert all(fresh.predict(ref, **fields) == reply for ref, fields, reply in asked)
    assert fresh.process.stop() == 0
