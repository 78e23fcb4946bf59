"""Spectra from few patients: accuracy beside the usual pipeline, and a planted peak."""

from functools import cache

import numpy as np
from protolvq.kinds.spectra.preprocessing import Preprocessing

from benchmarks.common import in_parallel, table
from benchmarks.spectra import as_json, cohort, macro_auroc, trained, usual_pipeline
from benchmarks.tables import forest, logistic

SETS = ("breast_plasma", "breast_plasma, cancer or healthy", "prostate", "species")
SIZES = (10, 20, 40)
ALGORITHMS = ("auto", "fsnpc-r")
DRAWS = 16
MOST_TESTED = 100
# In standard deviations of the spectra's height at the planted mass.
PLANTED_HEIGHT = 4
PLANTED_MASSES = (2500, 9000)


@cache
def study(bench, name):
    """The spectra, their labels, their groups, and the peers' bins."""
    spectra, labels, groups = cohort(bench, name)
    return spectra, labels, groups, usual_pipeline(spectra)


def draw(labels, groups, size, rng):
    """The rows of so many patients, evenly from the classes, and some of the others."""
    classes = np.unique(labels)
    patients = []
    for seats, label in zip(
        np.array_split(np.arange(size), len(classes)), classes, strict=True
    ):
        of_class = np.unique(groups[labels == label])
        patients.extend(rng.choice(of_class, len(seats), replace=False))
    is_drawn = np.isin(groups, patients)
    others = rng.permutation(np.flatnonzero(~is_drawn))
    return np.flatnonzero(is_drawn), others[:MOST_TESTED]


def compared(spectra, labels, groups, bins, size, rng):
    """Our models of one draw, and their AUROC and the peers' on other patients."""
    train, test = draw(labels, groups, size, rng)
    classes, truth = np.unique(labels, return_inverse=True)
    models = [
        trained(
            spectra[train],
            labels[train],
            groups[train],
            algorithm=algorithm,
            validation={"folds": 0},
        )
        for algorithm in ALGORITHMS
    ]
    scores = []
    for model in models:
        answers = model.predict(spectra=as_json(spectra[test]))["predictions"]
        rows = [
            [each["responsibilities"][name] for name in classes] for each in answers
        ]
        scores.append(np.array(rows))
    for peer in (forest, logistic):
        scores.append(peer().fit(bins[train], truth[train]).predict_proba(bins[test]))
    one_fold = np.zeros(len(test))
    return models, [macro_auroc(truth[test], each, one_fold) for each in scores]


def accuracy(bench, name, size, number):
    rng = np.random.default_rng([2015, size, number])
    _, areas = compared(*study(bench, name), size, rng)
    return areas


def with_peak(spectra, is_case, mass, rng):
    """Add a weak peak of the usual width to the cases, and give that width too."""
    preprocessing = Preprocessing.fit(spectra, None)
    width = preprocessing.width * preprocessing.step

    def bump(mz):
        return np.exp(-0.5 * (np.log(mz.clip(1) / mass) / (width / 2.355)) ** 2)

    heights = [np.average(y, weights=bump(mz)) for mz, y in spectra]
    planted = spectra.copy()
    for row in np.flatnonzero(is_case):
        mz, intensity = spectra[row]
        height = PLANTED_HEIGHT * np.std(heights) * rng.lognormal(0, 0.3)
        planted[row] = np.array([mz, intensity + height * bump(mz)])
    return planted, width


def first_named(model):
    """The mass that a model relies on most."""
    description = model.target.bundle.model.space.describe()
    relevances = description.relevances.mean(axis=0)
    return description.spectra.peaks[relevances.argmax()]


def planted(bench, size, number):
    """AUROCs, and whether each of our models names the planted peak first."""
    rng = np.random.default_rng([2016, size, number])
    spectra, _, groups, _ = study(bench, "breast_plasma")
    patients = rng.permutation(np.unique(groups))
    is_case = np.isin(groups, patients[::2])
    mass = np.exp(rng.uniform(*np.log(PLANTED_MASSES)))
    spectra, width = with_peak(spectra, is_case, mass, rng)
    labels = np.where(is_case, "case", "control")

    models, areas = compared(
        spectra, labels, groups, usual_pipeline(spectra), size, rng
    )
    are_found = [abs(np.log(first_named(each) / mass)) < width for each in models]
    return [*areas, *are_found]


def mean_of_draws(work, *arguments):
    results = in_parallel(work, [(*arguments, number) for number in range(DRAWS)])
    return np.mean(results, axis=0).tolist()


def run(bench):
    models = ["Default", "`fsnpc-r`", "Random forest", "Logistic regression"]
    rows = []
    for name in SETS:
        n_patients = len(set(study(bench, name)[2]))
        for size in SIZES:
            if size < n_patients:
                rows.append([name, size, *mean_of_draws(accuracy, bench, name, size)])
    table(["Set", "Patients", *models], rows)

    rows = []
    for size in SIZES:
        *areas, by_default, by_paper = mean_of_draws(planted, bench, size)
        rows.append([size, *areas, f"{by_default:.0%}", f"{by_paper:.0%}"])
    table(["Patients", *models, "Named first by the default", "By `fsnpc-r`"], rows)
