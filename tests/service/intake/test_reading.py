"""Training requests with files as people bring them, read in process: the right data,
or a question.
"""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from protolvq.errors import InvalidInputError
from scipy.spatial.distance import cdist

from tests.support.data import blobs

SIZE = 24
POINTS, CODES = blobs(SIZE, features=3, gap=1.2)
POINTS = (POINTS + 10).round(2)
DISTANCES = cdist(POINTS, POINTS).round(3)
IDS = [f"s{i:02}" for i in range(SIZE)]
CLASSES = np.array(["case", "ctl"])[CODES].tolist()
SHUFFLED = np.random.default_rng(1).permutation(SIZE)


def matrix(ids=IDS, values=DISTANCES):
    return pd.DataFrame(values, ids, ids)


def table(ids=IDS, **columns):
    return pd.DataFrame(POINTS, pd.Index(ids, name="id"), ["crp", "alb", "hb"]).assign(
        **columns
    )


def metadata(ids=IDS, **columns):
    return pd.DataFrame({"id": ids, "dx": CLASSES, **columns}).iloc[SHUFFLED]


def pairs(ids=IDS):
    return matrix(ids).stack().rename_axis(["a", "b"]).rename("distance").reset_index()


LABELS = metadata().to_csv(index=False)


def assert_holds(found, expected, ids=IDS):
    spec, values = found
    assert spec.ids == [str(name) for name in ids]
    assert [spec.classes[code] for code in spec.labels] == CLASSES
    np.testing.assert_array_equal(values, expected)
    return spec


def said(found):
    return " ".join(found[0].warnings)


def phylip(names, rows, separator=" ", per_line=SIZE):
    def lines(row):
        return "\n  ".join(
            " ".join(map(str, row[i : i + per_line]))
            for i in range(0, len(row), per_line)
        )

    return f"{SIZE}\n" + "".join(
        f"{name}{separator}{lines(row)}\n"
        for name, row in zip(names, rows, strict=True)
    )


MATRICES = {
    "zeros above": matrix(values=np.tril(DISTANCES)).to_csv(),
    "zeros below": matrix(values=np.triu(DISTANCES)).to_csv(sep="\t"),
    "zeros in pairs": pairs()
    .assign(distance=np.triu(DISTANCES).ravel())
    .to_csv(index=False),
    "R's melt": pairs().set_axis(["Var1", "Var2", "value"], axis=1).to_csv(quoting=2),
    "R's melt by write.table": pairs().to_csv(sep=" ", index_label=False),
    "distance after a count": pairs()
    .assign(sites=2900)[["a", "b", "sites", "distance"]]
    .to_csv(index=False),
    "distance after text": pairs()
    .assign(tool="x")[["a", "b", "tool", "distance"]]
    .to_csv(index=False),
    "distance and its error": pairs()
    .assign(dist_se=0.1)[["a", "b", "dist_se", "distance"]]
    .to_csv(index=False),
    "row numbers before the ids": matrix().rename_axis("id").reset_index().to_csv(),
    "a corner of two cells": "k: 18 ,db-samples ,"
    + ",".join(IDS)
    + "\n"
    + "".join(
        f"{name}," + "".join(f"{d}," for d in DISTANCES[i, :i]) + "\n"
        for i, name in enumerate(IDS)
    ),
    "pairs with a total": pairs().to_csv(index=False) + "Total,,1234\n",
    "a closing total": matrix().to_csv()
    + "Total,"
    + ",".join(map(str, DISTANCES.sum(axis=0)))
    + "\n",
}


@pytest.mark.parametrize("layout", MATRICES)
def test_matrices_as_tools_write_them(read, layout):
    assert_holds(read(dissimilarities=MATRICES[layout], labels=LABELS), DISTANCES)


@pytest.mark.parametrize("per_line", [SIZE, 7, 1])
@pytest.mark.parametrize("part", ["square", "lower", "lower with diagonal", "upper"])
@pytest.mark.parametrize("pattern", ["10317.{:06}", "Sample {}", "Day {} liver", "{}"])
def test_phylip_names_may_look_like_values(read, pattern, part, per_line):
    ids = [pattern.format(i + 1) for i in range(SIZE)]
    cuts = {
        "square": (None, None),
        "lower": (None, 0),
        "lower with diagonal": (None, 1),
        "upper": (1, None),
    }[part]
    rows = [
        row[slice(*(None if cut is None else i + cut for cut in cuts))]
        for i, row in enumerate(DISTANCES)
    ]
    found = read(
        dissimilarities=phylip(ids, rows, per_line=per_line),
        labels=metadata(ids).to_csv(index=False),
    )
    assert_holds(found, DISTANCES, ids)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("pattern", ["10317.{:06}", "7.{}1", "# {}"])
def test_odd_ids_in_a_triangle(read, pattern, header):
    ids = [pattern.format(i) for i in range(SIZE)]
    lower = matrix(ids).where(np.tri(SIZE, dtype=bool)).to_csv(header=header, sep="\t")
    assert_holds(
        read(dissimilarities=lower, labels=metadata(ids).to_csv(index=False)),
        DISTANCES,
        ids,
    )


def test_pairs_with_numeric_ids_and_row_numbers(read):
    ids = list(range(1, SIZE + 1))
    labels = metadata(ids).to_csv(index=False)
    assert_holds(
        read(dissimilarities=pairs(ids).to_csv(), labels=labels), DISTANCES, ids
    )
    wide = (
        pairs(ids)
        .assign(sites=2900)[["a", "b", "sites", "distance"]]
        .to_csv(index=False)
    )
    assert_holds(read(dissimilarities=wide, labels=labels), DISTANCES, ids)


@pytest.mark.parametrize("header", [True, False])
def test_pairs_with_dotted_ids(read, header):
    ids = [f"10317.{i:06}" for i in range(SIZE)]
    content = (
        pairs(ids)
        .query("a < b")
        .rename(columns={"distance": "x"})
        .to_csv(index=False, header=header)
    )
    assert_holds(
        read(dissimilarities=content, labels=metadata(ids).to_csv(index=False)),
        DISTANCES,
        ids,
    )


def test_the_value_column_of_pairs_is_asked_for(read):
    content = (
        pairs()
        .assign(shared=7)[["a", "b", "shared", "distance"]]
        .rename(columns={"distance": "tn93"})
    )
    with pytest.raises(InvalidInputError, match=r"'shared', 'tn93'.*value_column"):
        read(dissimilarities=content.to_csv(index=False), labels=LABELS)
    found = read(
        {"value_column": "tn93"},
        dissimilarities=content.to_csv(index=False),
        labels=LABELS,
    )
    assert assert_holds(found, DISTANCES).reading.value_columns == ["tn93"]
    with pytest.raises(InvalidInputError, match="is missing"):
        read(
            dissimilarities=content.assign(distance=None)
            .drop(columns="tn93")
            .to_csv(index=False),
            labels=LABELS,
        )
    bare = content.to_csv(index=False, header=False)
    with pytest.raises(
        InvalidInputError, match=r"'column 3', 'column 4'.*value_column"
    ):
        read(dissimilarities=bare, labels=LABELS)
    assert_holds(
        read({"value_column": "4"}, dissimilarities=bare, labels=LABELS), DISTANCES
    )


@pytest.mark.parametrize("layout", ["square0", "triangle"])
@pytest.mark.parametrize("header", ["FID IID dx\n", "#FID IID dx\n", ""])
def test_plink_with_ids_that_are_unique_only_as_pairs(read, layout, header):
    people = [(f"fam{i // 3}", i % 3 + 1) for i in range(SIZE)]
    rows = (
        np.tril(DISTANCES)
        if layout == "square0"
        else [DISTANCES[i, :i] for i in range(1, SIZE)]
    )
    found = read(
        dissimilarities=gzip.compress(
            "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
        ),
        ids="".join(f"{family}\t{person}\n" for family, person in people),
        labels=header
        + "".join(f"{people[i][0]} {people[i][1]} {CLASSES[i]}\n" for i in SHUFFLED),
    )
    assert_holds(found, DISTANCES, [f"{family}_{person}" for family, person in people])


@pytest.mark.parametrize(
    "content",
    [
        phylip(IDS, [100 - DISTANCES[i, :i] for i in range(SIZE)]),
        matrix(values=np.exp(-DISTANCES)).mask(np.eye(SIZE, dtype=bool)).to_csv(),
        pairs()
        .query("a < b")
        .eval("distance = 1 / (1 + distance)")
        .to_csv(index=False, header=False),
        pairs().rename(columns={"distance": "ANI"}).to_csv(index=False),
        "#\n# Percent Identity Matrix\n\n"
        + "".join(
            f" {i + 1}: {IDS[i]} {' '.join(map(str, 100 - row))}\n"
            for i, row in enumerate(DISTANCES)
        ),
    ],
    ids=["triangle", "empty diagonal", "pairs", "by name", "Clustal"],
)
def test_similarities_are_refused_with_or_without_a_diagonal(read, content):
    with pytest.raises(InvalidInputError, match="similarities"):
        read(dissimilarities=content, labels=LABELS)


def test_faults_of_a_matrix_in_json(read):
    def send(values):
        return read({"dissimilarities": values.tolist(), "ids": IDS, "labels": CLASSES})

    huge = DISTANCES.copy()
    huge[3, 7] = huge[7, 3] = 1e50
    with pytest.raises(InvalidInputError, match=r"row 's03', column 's07' is 1e\+50"):
        send(huge)
    with pytest.raises(InvalidInputError, match="only zeros"):
        send(np.triu(DISTANCES))
    with pytest.raises(InvalidInputError, match="learn the order of the rows"):
        send(np.tril(DISTANCES) + np.triu(DISTANCES) / 10)
    assert (
        said(
            send(
                DISTANCES * np.random.default_rng(0).uniform(0.9, 1.1, DISTANCES.shape)
            )
        )
        == ""
    )


@pytest.mark.parametrize("first", ["", "X", "index", "id"])
def test_a_join_that_could_be_on_row_numbers_is_asked_about(read, first):
    ids = list(range(1, SIZE + 1))
    labels = (
        metadata(ids)
        .rename(columns={"id": "isolate"})
        .set_axis(pd.Index(ids, name=first))
        .to_csv()
    )
    with pytest.raises(
        InvalidInputError, match=rf"'{first or 'column 1'}' and 'isolate'.*id_column"
    ):
        read(
            {"label_column": "dx"}, dissimilarities=matrix(ids).to_csv(), labels=labels
        )
    for data in (
        {"dissimilarities": matrix(ids).to_csv()},
        {"vectors": table(ids).to_csv()},
    ):
        found = read(
            {"label_column": "dx", "id_column": "isolate"}, labels=labels, **data
        )
        assert (
            "'isolate'"
            in assert_holds(
                found, POINTS if "vectors" in data else DISTANCES, ids
            ).reading.join
        )


def test_row_numbers_on_both_sides_never_decide_the_join(read):
    def files(ids):
        return {
            "vectors": table(ids).rename_axis("isolate").reset_index().to_csv(),
            "labels": metadata(ids)
            .rename(columns={"id": "isolate"})
            .reset_index(drop=True)
            .to_csv(),
        }

    assert_holds(read({"label_column": "dx"}, **files(IDS)), POINTS)
    numbers = list(range(700, 700 + SIZE))
    with pytest.raises(
        InvalidInputError, match=r"'column 1' or by 'isolate'.*id_column"
    ):
        read({"label_column": "dx"}, **files(numbers))
    assert_holds(
        read({"label_column": "dx", "id_column": "isolate"}, **files(numbers)),
        POINTS,
        numbers,
    )


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(1001, 1025), pd.RangeIndex(24), pd.RangeIndex(5, 53, 2, name="nr")],
)
def test_a_range_index_in_parquet_holds_ids(read, index):
    labels = metadata(list(index)).to_csv(index=False)
    assert_holds(
        read(vectors=table().set_axis(index).to_parquet, labels=labels), POINTS, index
    )
    square = matrix(index).rename(columns=str)
    assert_holds(
        read(dissimilarities=square.to_parquet, labels=labels), DISTANCES, index
    )


def test_labels_in_both_files_are_asked_about(read):
    files = {
        "vectors": table(label=CLASSES).to_csv(),
        "labels": metadata(ward=["n", "s", "s"] * 8)[["id", "ward"]],
    }
    files["labels"] = files["labels"].to_csv(index=False)
    with pytest.raises(
        InvalidInputError,
        match="'label' of the vectors file or 'ward' of the labels file",
    ):
        read(**files)
    assert_holds(read({"label_column": "label"}, **files), POINTS)
    assert read({"label_column": "ward", "positive_class": "n"}, **files)[
        0
    ].classes == ["n", "s"]
    assert (
        assert_holds(
            read({"group_column": "ward"}, **files), POINTS
        ).reading.group_column
        == "ward"
    )


WITH_LABELS = table(label=CLASSES)
TABLES = {
    "total": WITH_LABELS.to_csv() + "Total,1,2,3,\n",
    "statistics": WITH_LABELS.to_csv()
    + "\nMean (n=24):,1,2,3,\nSD,1,1,1,\nSource: the ward's list\n",
    "sums by another name": WITH_LABELS.to_csv()
    + "Razem,"
    + ",".join(map(str, POINTS.sum(axis=0)))
    + ",\n",
    "units": WITH_LABELS.to_csv().replace("\n", "\nunit,mg/L,g/L,g/dL,\n", 1),
    "dashes for units": WITH_LABELS.to_csv().replace("\n", "\n,-,-,-,\n", 1),
    "commented out": WITH_LABELS.to_csv() + "# s99,1,2,3,case\n",
}


@pytest.mark.parametrize("kind", TABLES)
def test_rows_that_are_no_objects_are_left_out_with_a_warning(read, kind):
    spec = assert_holds(read(vectors=TABLES[kind]), POINTS)
    assert len(spec.reading.left_out) == 1
    assert spec.warnings == [f"Left out {spec.reading.left_out[0]}."]


def test_a_class_called_total_is_no_closing_row(read):
    content = (
        table()
        .assign(label=["partial", "total"] * 12)[["label", "crp"]]
        .to_csv(index=False)
    )
    assert read({"positive_class": "total"}, vectors=content)[0].reading.classes == {
        "partial": 12,
        "total": 12,
    }


def test_ids_behind_a_hash_are_objects(read):
    ids = [f"#{' ' * (i % 5 == 3)}{i}" for i in range(SIZE)]
    assert_holds(
        read(vectors=table(ids).to_csv(), labels=metadata(ids).to_csv(index=False)),
        POINTS,
        ids,
    )


TURNED = table().T.rename_axis("gene")
EXPORTS = {
    "samples in columns": "#mpa_vJan21\n" + TURNED.to_csv(sep="\t"),
    "with a column of annotation": TURNED.assign(symbol=["C", "A", "H"]).to_csv(),
    "GEO": '!Series_title\t"a study, of x"\n'
    + '!Series_summary\t"many words stand here"\n' * 70
    + "!Sample_title\t"
    + "\t".join(IDS)
    + "\n!series_matrix_table_begin\n"
    + TURNED.rename_axis("ID_REF").to_csv(sep="\t", quoting=2)
    + "!series_matrix_table_end\n",
    "mothur": table(label=0.03, numOtus=3)
    .rename_axis("Group")
    .reset_index()[["label", "Group", "numOtus", "crp", "alb", "hb"]]
    .to_csv(sep="\t", index=False),
    "Olink": "run;v1;;;\nPanel;INF;INF;INF;INF\nAssay;crp;alb;hb;Plate ID\n"
    + "Uniprot ID;P1;P2;P3;\nOlinkID;O1;O2;O3;\n;;;;\n"
    + table(plate="p1").to_csv(sep=";", header=False)
    + ";;;;\nLOD;1;1;1;\nMissing Data freq.;0%;4%;0%;\n",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_tables_as_tools_write_them(read, export):
    assert assert_holds(
        read(vectors=EXPORTS[export], labels=LABELS), POINTS
    ).feature_names == ["crp", "alb", "hb"]


@pytest.mark.parametrize("name", ["1", "column 1"])
def test_a_label_column_without_a_header_is_named_by_its_number(read, name):
    content = table(label=CODES + 1)[["label", "crp", "alb", "hb"]].to_csv(
        index=False, header=False
    )
    spec, values = read({"label_column": name, "positive_class": 2}, vectors=content)
    assert (spec.labels, values.tolist()) == (CODES.tolist(), POINTS.tolist())
    last = table(label=CLASSES).to_csv(header=False)
    assert_holds(read({"label_column": name.replace("1", "5")}, vectors=last), POINTS)


def test_truth_values_and_an_index_are_features(read):
    found = read(
        vectors=table(smoker=["TRUE", "FALSE", "False"] * 8, label=CLASSES).to_csv()
    )
    assert found[1][:, 3].tolist() == [1, 0, 0] * 8
    spec, _ = read(
        vectors=WITH_LABELS.rename(columns={"crp": "index"}).to_csv(index=False)
    )
    assert (spec.feature_names, spec.ids_generated) == (["index", "alb", "hb"], True)


@pytest.mark.parametrize(
    "word",
    [
        "NULL",
        "?",
        ".",
        "-",
        "None",
        "not provided",
        "Not Collected",
        "unknown",
        "#REF!",
    ],
)
def test_words_for_a_missing_label_are_no_class(read, word):
    with pytest.raises(InvalidInputError, match=r"labels are missing.*'s02', 's05'"):
        read(
            vectors=table(
                label=[word if i in (2, 5) else each for i, each in enumerate(CLASSES)]
            ).to_csv()
        )


@pytest.mark.parametrize(
    "classes", [["+", "-", "++"], ["None", "Mild", "Severe"], ["none", "some"]]
)
def test_real_classes_that_resemble_them_stay(read, classes):
    content = table(label=classes * (SIZE // len(classes))).to_csv()
    positive = classes[1] if len(classes) == 2 else None
    assert read({"positive_class": positive}, vectors=content)[0].classes == sorted(
        classes
    )


def test_qiime_declares_its_missing_values(read):
    lines = table(label=CLASSES).astype(str).to_csv(sep="\t").splitlines(keepends=True)
    lines[1] = lines[1].replace(str(POINTS[0, 0]), "not collected")
    lines.insert(1, "#q2:missing\tINSDC:missing\tblank\tblank\tINSDC:missing\n")
    assert np.argwhere(
        np.isnan(read({"impute": "median"}, vectors="".join(lines))[1])
    ).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("cell", "code"), [("-999.0", -999), ("9999", "9999"), ("n.d.", "N.D.")]
)
def test_declared_codes_are_missing_cells(read, cell, code):
    frame = WITH_LABELS.astype(str)
    frame.iloc[[0, 9], 1] = cell
    found = read({"impute": "median", "missing_values": [code]}, vectors=frame.to_csv())
    assert (np.argwhere(np.isnan(found[1])).tolist(), said(found)) == (
        [[0, 1], [9, 1]],
        "",
    )
    if cell != "n.d.":
        with pytest.raises(
            InvalidInputError, match=f"'alb' is .*, and {code} in 2 rows"
        ):
            read(vectors=frame.to_csv())
    with pytest.raises(InvalidInputError, match="labels are missing"):
        read(
            {"missing_values": [code]},
            vectors=table(label=[cell, *CLASSES[1:]]).to_csv(),
        )


def workbook(change):
    def write(path):
        book = openpyxl.Workbook()
        for row in [
            ["id", *WITH_LABELS.columns],
            *WITH_LABELS.reset_index().to_numpy().tolist(),
        ]:
            book.active.append(row)
        change(book)
        book.save(path)

    return write


def test_workbooks_with_hidden_sheets_and_error_cells(read):
    def hide_another(book):
        hidden = book.create_sheet("lookup", 0)
        for row in range(50):
            hidden.append([row, row])
        hidden.sheet_state, book.active = "hidden", 1

    assert_holds(read(vectors=workbook(hide_another)), POINTS)
    for value, shown in (
        ("#DIV/0!", "#DIV/0!"),
        ("=B2/2", "a formula without a saved result"),
    ):
        with pytest.raises(
            InvalidInputError, match=f"line 4: column 'alb' of 's02' is '{shown}'"
        ):
            read(
                {"impute": "median"},
                vectors=workbook(
                    lambda book, value=value: book.active.cell(4, 3, value)
                ),
            )


def test_reading_names_columns_and_counts_but_no_object(read):
    labels = (
        metadata(ward="north", patient=range(SIZE)).to_csv(index=False)
        + "withdrawn-17,case,north,99\n"
    )
    options = {
        "label_column": "dx",
        "group_column": "patient",
        "feature_names": ["crp", "hb"],
    }
    spec, _ = read(options, vectors=table().to_csv(), labels=labels)
    reading = spec.reading
    assert (reading.id_column, reading.label_column, reading.group_column) == (
        "id",
        "dx",
        "patient",
    )
    assert (reading.value_columns, reading.n_objects) == (["crp", "hb"], SIZE)
    assert reading.join == "by id, to the column 'id' of the labels file"
    assert [
        word in " ".join(reading.left_out) for word in ("'alb'", "'ward'", "1 row")
    ] == [True] * 3
    stored = reading.model_dump_json() + str(spec.warnings)
    assert [word for word in ("withdrawn-17", "north", *IDS) if word in stored] == []


def test_a_labels_file_with_repeating_patients_gives_the_groups(read):
    files = {
        "dissimilarities": matrix().to_csv(),
        "labels": metadata(donor=list("ABCDEFGH") * 3).to_csv(index=False),
    }
    assert "'donor'" in read({"label_column": "dx"}, **files)[0].reading.grouping
    assert "repeats" not in said(
        read({"label_column": "dx", "group_column": "donor"}, **files)
    )


def test_a_refusal_suggests_the_kind_that_reads_the_file(read):
    with pytest.raises(InvalidInputError, match=r"'sex' holds text.*as records"):
        read(vectors=table(sex=["f", "m", "m"] * 8, label=CLASSES).to_csv())
    with pytest.raises(InvalidInputError, match="--kind vectors"):
        read(dissimilarities=table().to_csv(), labels=LABELS)
    with pytest.raises(InvalidInputError, match="--kind sequences"):
        read(dissimilarities="".join(f">{name}\nACGT\n" for name in IDS), labels=LABELS)
