"""Mass spectra: accuracy beside the usual pipeline, disturbed spectra, noise, speed and
memory.
"""

import resource
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import protolvq
from protolvq.io.source import Source
from protolvq.kinds.spectra.files import read_file
from protolvq.kinds.spectra.preprocessing import Preprocessing
from scipy.signal import savgol_filter
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GroupShuffleSplit,
    PredefinedSplit,
    cross_val_predict,
)

from benchmarks.common import in_parallel, table
from benchmarks.tables import SEEDS, forest, logistic
from tests.support.spectra import spectrum


def cohort(bench, name):
    """The spectra, their labels and their groups."""
    if name == "prostate":
        path = bench.data / "prostate_evms_spectra.csv.gz"
        found, groups = (
            read_file(Source({"spectra": path})),
            pd.read_csv(bench.data / "prostate_evms_spectra.groups.csv", index_col=0),
        )
        return (
            found.values,
            np.array(found.text["label"]),
            groups.iloc[:, 0].loc[found.ids].to_numpy(),
        )
    folder, stem = bench.data.parent / "samples/spectra", name.partition(",")[0]
    found = read_file(
        Source(
            {
                "spectra": next(
                    path for path in folder.glob(f"{stem}.*") if path.suffix != ".csv"
                )
            }
        )
    )
    facts = pd.read_csv(folder / f"{stem}.metadata.csv", index_col=0).loc[found.ids]
    labels = facts["label"].to_numpy(str)
    return (
        found.values,
        np.where(np.isin(labels, ["her2", "erpr"]) & ("," in name), "cancer", labels),
        facts.iloc[:, 1].to_numpy(),
    )


def as_json(spectra):
    return [{"mz": mz, "intensity": intensity} for mz, intensity in spectra]


def trained(spectra, labels, groups, **options):
    positive = {"positive_class": str(labels[0])} if len(set(labels)) == 2 else {}
    return protolvq.train(
        spectra=as_json(spectra),
        labels=labels,
        groups=groups,
        n_jobs=1,
        **positive,
        **options,
    )


def usual_pipeline(spectra):
    """Roots, smoothing, SNIP and the total ion current, in 2,000 bins of equal relative
    width from m/z 1,000.
    """
    if spectra[0].shape[1] < 2000:
        return np.array([each[1] for each in spectra])
    edges, rows = np.geomspace(max(1000, spectra[0][0, 0]), spectra[0][0, -1], 2001), []
    for mz, intensity in spectra:
        smooth = savgol_filter(np.sqrt(intensity.clip(0)), 21, 3)
        baseline = smooth.copy()
        for reach in range(100, 0, -1):
            baseline[reach:-reach] = np.minimum(
                baseline[reach:-reach],
                (baseline[: -2 * reach] + baseline[2 * reach :]) / 2,
            )
        binned = np.histogram(mz, edges, weights=smooth - baseline)[0]
        rows.append(binned / binned.sum())
    return np.array(rows)


def macro_auroc(truth, scores, fold_of):
    areas = [
        roc_auc_score(truth[fold_of == fold] == code, scores[fold_of == fold, code])
        for fold in set(fold_of)
        for code in set(truth)
    ]
    return float(np.mean(areas))


def accuracy(bench, name, seed):
    spectra, labels, groups = cohort(bench, name)
    own = [
        trained(
            spectra, labels, groups, seed=seed, algorithm=each
        ).target.bundle.evidence
        for each in ("auto", "fsnpc-r")
    ]
    truth, fold_of, features = (
        own[0].labels,
        own[0].validation.fold_of,
        usual_pipeline(spectra),
    )
    scores = [each.validation.responsibilities for each in own]
    scores += [
        cross_val_predict(
            peer(), features, truth, cv=PredefinedSplit(fold_of), method="predict_proba"
        )
        for peer in (forest, logistic)
    ]
    return [macro_auroc(truth, each, fold_of) for each in scores]


def disturbed(bench, name, seed):
    """Counts of: confident answers, those that keep their label, held-out spectra,
    those flagged, and noise flagged.
    """
    (spectra, labels, groups), rng = cohort(bench, name), np.random.default_rng(seed)
    kept, out = next(
        GroupShuffleSplit(1, test_size=0.3, random_state=seed).split(
            labels, groups=groups
        )
    )
    model = trained(spectra[kept], labels[kept], groups[kept], validation={"folds": 0})
    moved = [
        (
            mz * 1.0003,
            3 * (y + 0.2 * np.quantile(y, 0.999) * np.exp(-mz.clip(0) / 4000)),
        )
        for mz, y in spectra[out]
    ]
    noise = [(mz, rng.normal(y.mean(), y.std(), len(y))) for mz, y in spectra[out]]
    before, after, of_noise = (
        model.predict(spectra=as_json(each))["predictions"]
        for each in (spectra[out], moved, noise)
    )
    same = [
        old["label"] == new["label"] and new["reason"] != "outlier"
        for old, new in zip(before, after, strict=True)
        if not old["unclassified"]
    ]
    return (
        len(same),
        sum(same),
        len(out),
        *(
            sum(each["reason"] == "outlier" for each in some)
            for some in (before, of_noise)
        ),
    )


def reading_speed(bench, archive):
    def own():
        started, spectra = (
            time.process_time(),
            read_file(Source({"spectra": folder})).values,
        )
        Preprocessing.fit(spectra, None).table(spectra)
        return time.process_time() - started

    with tempfile.TemporaryDirectory() as name:
        shutil.unpack_archive(
            bench.data.parent / "samples/spectra" / archive, folder := Path(name)
        )
        paths = [path.parent for path in folder.rglob("fid")] or list(
            folder.rglob("*.csv")
        )
        for path in list(folder.rglob("acqu")):
            shutil.copy(path, path.with_name("acqus"))
        seconds, peer = (
            min(own() for _ in range(3)),
            bench.peer("maldiamrkit_seconds", recent=True, paths=list(map(str, paths))),
        )
    return [archive, f"{1000 * seconds / len(paths):.1f}", f"{seconds / peer:.2f}"]


def _train_file(path, size):
    started = time.process_time()
    protolvq.train(spectra=path, labels=[1, 0] * (size // 2), in_order=True, n_jobs=1)
    return time.process_time() - started, resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss / 1e6


def scale(size):
    """A folder of Bruker files of 20,000 points, trained in a process of its own."""
    rng, (first, last) = np.random.default_rng(2015), np.sqrt([2000, 12_000])
    acqu = {
        "DELAY": 1000 * first,
        "DW": 1000 * (last - first) / 19_999,
        "TD": 20_000,
        "ML1": 1e6,
        "ML2": 0,
        "ML3": 0,
    }
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        for row in range(size):
            (folder := Path(name, f"s{row:05}", "1SLin")).mkdir(parents=True)
            (folder / "acqu").write_text(
                "".join(f"##${key}= {value}\n" for key, value in acqu.items())
            )
            intensity = spectrum(
                (row % 2 == 0) ^ (rng.random() < 0.1), rng, 20_000, gain=100
            )["intensity"]
            np.array(intensity).astype("<i4").tofile(folder / "fid")
        seconds, gigabytes = pool.submit(_train_file, Path(name), size).result()
    return [
        f"{size:,}",
        f"{seconds:.0f}",
        f"{1000 * seconds / size:.0f}",
        f"{gigabytes:.1f}",
    ]


def run(bench):
    names = ("breast_plasma", "breast_plasma, cancer or healthy", "species", "prostate")
    rows = [
        [
            name,
            *np.mean(
                in_parallel(accuracy, [(bench, name, seed) for seed in SEEDS]), axis=0
            ),
        ]
        for name in names
    ]
    table(["Set", "Default", "`fsnpc-r`", "Random forest", "Logistic regression"], rows)
    rows = []
    for name in names[1:3]:
        sure, same, count, flagged, noise = np.sum(
            in_parallel(disturbed, [(bench, name, seed) for seed in range(4)]), axis=0
        )
        rows.append(
            [
                name,
                f"{same / sure:.1%} of {sure}",
                f"{noise / count:.1%}",
                f"{flagged / count:.1%} of {count}",
            ]
        )
    table(
        ["Set", "Same label when disturbed", "Noise flagged", "True spectra flagged"],
        rows,
    )
    table(
        ["Files", "ms to read and process a spectrum", "Times maldiamrkit"],
        [
            reading_speed(bench, each)
            for each in ("breast_plasma.zip", "species.tar.gz")
        ],
    )
    table(
        ["Spectra of 20,000 points", "CPU seconds", "ms for each", "Peak memory, GB"],
        [scale(size) for size in (1000, 5000)],
    )
