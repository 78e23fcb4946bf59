"""Abundances, records and covariates from their files, with default options, beside
peers on the same folds.

The raw samples are in the folder `samples`, and the metadata of crc_baxter in
`formats`, both beside the data folder.
"""

import time

import numpy as np
import pandas as pd
from protolvq.evaluation.report import validation_report
from protolvq.runtime.context import Runtime
from protolvq.workflows.intake import read_training
from protolvq.workflows.training import build
from protolvq_service.schemas.requests import TrainRequest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import in_parallel, table

SEEDS = (2015, 2016)


def job(files, **options):
    """The spec, the trained bundle and the CPU seconds of a job."""
    start = time.process_time()
    spec, values = read_training(TrainRequest(**options), files)
    return spec, build(spec, values, Runtime()), time.process_time() - start


def fold_auroc(truth, scores, fold_of):
    return float(
        np.mean(
            [
                roc_auc_score(truth[fold_of == fold], scores[fold_of == fold])
                for fold in set(fold_of)
            ]
        )
    )


def forest():
    return make_pipeline(
        SimpleImputer(strategy="median"), RandomForestClassifier(500, random_state=0)
    )


def logistic():
    return make_pipeline(
        SimpleImputer(strategy="median"),
        StandardScaler(),
        LogisticRegression(max_iter=5000),
    )


def compared(read, path, seed, peers):
    """AUROC of the product, of a panel of 16 markers and of each peer; then markers,
    prototypes, outliers and calibration slope.
    """
    files, features, options = read(path, seed)
    (spec, bundle, _), (_, small, _) = (
        job(files, **options, params=params) for params in ({}, {"max_features": 16})
    )
    truth, held_out = np.array(spec.labels), bundle.evidence.validation
    features, folds = (
        features.loc[spec.ids].to_numpy(float),
        PredefinedSplit(held_out.fold_of),
    )
    scores = [each.evidence.validation.responsibilities for each in (bundle, small)]
    scores += [
        cross_val_predict(peer(), features, truth, cv=folds, method="predict_proba")
        for peer in peers
    ]
    figures = [fold_auroc(truth, each[:, 1], held_out.fold_of) for each in scores]
    sizes = bundle.model.params["features"], len(bundle.prototype_ids)
    return [
        *figures,
        *sizes,
        held_out.outlier.mean(),
        validation_report(bundle).calibration.slope,
    ]


def abundance_set(path, seed):
    """The job's files, the peers' table, and the job's options."""
    metadata = path.with_name(path.name.replace(".tsv.gz", ".metadata.tsv"))
    counts, facts = (
        pd.read_csv(path, sep="\t", index_col=0).T,
        pd.read_csv(metadata, sep="\t", dtype=str),
    )
    options = {
        "seed": seed,
        "positive_class": facts["label"][0],
        "label_column": "label",
    }
    options |= {"group_column": "patient"} if "patient" in facts else {}
    shares = counts.div(counts.sum(axis=1), axis=0)
    return {"abundances": path, "labels": metadata}, shares, options


def record_set(path, seed):
    records = pd.read_csv(path, index_col=0, dtype={"label": str})
    options = {"seed": seed, "positive_class": records.pop("label").iloc[0]}
    if "site" in records:
        # The peers use it too.
        options["dictionary"] = [{"name": "site", "role": "feature"}]
    return {"records": path}, pd.get_dummies(records), options


def report(read, paths, peers):
    means = []
    for path in paths:
        runs = [(read, path, seed, list(peers.values())) for seed in SEEDS]
        means.append(np.mean(in_parallel(compared, runs), axis=0))
    names = [path.name.split(".")[0] for path in paths]
    rows = [
        [
            name,
            *row[:-4],
            f"{row[-4]:.0f}",
            f"{row[-3]:.0f}",
            f"{row[-2]:.1%}",
            f"{row[-1]:.2f}",
        ]
        for name, row in zip(
            [*names, "mean"], [*means, np.mean(means, axis=0)], strict=True
        )
    ]
    table(
        [
            "Set",
            "Default",
            "A panel of 16",
            *peers,
            "Markers",
            "Prototypes",
            "Outliers",
            "Calibration slope",
        ],
        rows,
    )


def baxter(bench):
    """Cancer against all others, from the authors' matrix and their metadata file."""
    metadata = bench.data.parent / "formats" / "baxter_metadata_cr_line_ends.tsv"
    files = {
        "dissimilarities": bench.data / "crc_baxter_thetayc.dissimilarity.csv.gz",
        "labels": metadata,
    }
    faecal_test = pd.read_csv(metadata, sep="\t", dtype={"sample": str}).set_index(
        "sample"
    )["fit_result"]
    rows = []
    for columns in (["Age", "Gender"], ["Age", "Gender", "fit_result"], None):
        spec, bundle, _ = job(
            files,
            label_column="dx",
            algorithm="auto",
            covariate_columns=columns,
            dictionary=[{"name": "Site", "role": "ignore"}],
            seed=SEEDS[0],
        )
        held_out, cancer = bundle.evidence.validation, spec.classes.index("cancer")
        truth = np.array(spec.labels) == cancer
        tables = held_out.responsibilities, held_out.covariates_alone
        figures = [
            fold_auroc(truth, each[:, cancer], held_out.fold_of)
            if each is not None
            else ""
            for each in tables
        ]
        rows.append([", ".join(columns or ["none"]), *figures])
    rows.append(
        [
            "the faecal test by itself",
            "",
            fold_auroc(truth, faecal_test[spec.ids].to_numpy(), held_out.fold_of),
        ]
    )
    table(["Covariates", "With the matrix", "Alone"], rows)


def run(bench):
    samples = bench.data.parent / "samples"
    report(
        abundance_set,
        sorted(samples.glob("abundances/*.tsv.gz")),
        {"Random forest": forest},
    )
    report(
        record_set,
        sorted(samples.glob("records/*.csv")),
        {"Random forest": forest, "Logistic regression": logistic},
    )
    baxter(bench)
