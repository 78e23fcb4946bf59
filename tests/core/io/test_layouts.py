"""The tables of other tools, for every kind that takes a table of features."""

from dataclasses import replace

import numpy as np
import pytest
from protolvq.answering.query import Query
from protolvq.api import dry_run, train
from protolvq.dataset.dictionary import Column, Dictionary
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError, answered
from protolvq.io.metadata import with_label_ids
from protolvq.io.source import NO_LIMITS, Source
from protolvq.kinds.abundances.taxa import Taxa
from protolvq.kinds.inputs import find_kind
from protolvq.measures.space import ModelNames
from protolvq.workflows.batches import Batch

from tests.support.data import shared

KINDS = ["abundances", "vectors", "records"]
SAMPLES = ["S1", "S2", "S3"]
GENES = ["TP53", "EGFR", "KRAS", "BRAF"]
# Genes x samples.
COUNTS = [[11, 12, 13], [21, 0, 23], [31, 32, 33], [41, 42, 43]]
HTSEQ = ["no_feature", "ambiguous", "too_low_aQual", "not_aligned"]
STAR = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]

every_kind = pytest.mark.parametrize("kind", KINDS)


def lines(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def turned(before=(), samples=SAMPLES, after=(), corner="gene", more=()):
    """Genes in rows. `before` and `after` give further columns' headings and cells."""
    before, after = dict(before), dict(after)
    rows = [[corner, *before, *samples, *after]]
    for gene, counts in zip(GENES, COUNTS, strict=True):
        rows.append([gene, *before.values(), *counts, *after.values()])
    return lines([*rows, *more])


@pytest.fixture
def read(tmp_path):
    """Read a file for training with these labelled ids, or else for a model."""

    def read(text, kind="abundances", labels=None, name="table.txt", **options):
        files = {kind: tmp_path / name}
        files[kind].write_text(text)
        if labels:
            files["labels"] = tmp_path / "labels"
            rows = [[each, "ab"[at % 2]] for at, each in enumerate(labels)]
            files["labels"].write_text(lines([["id", "dx"], *rows]))
            options["training"] = True
        elif not options.get("training"):
            options.setdefault("wanted", GENES)
        return find_kind(kind).from_file(with_label_ids(Source(files, **options)))

    return read


def check(objects, ids=SAMPLES, features=GENES):
    assert (objects.ids, objects.columns) == (ids, features)
    assert objects.values.T.tolist() == [row[: len(ids)] for row in COUNTS]


def choices(read, *arguments, **options):
    with pytest.raises(InvalidInputError) as refusal:
        read(*arguments, **options)
    (question,) = refusal.value.questions
    return [choice["options"] for choice in question["choices"]]


def left_out(objects):
    return "; ".join(objects.reading.left_out)


def featurecounts(samples=SAMPLES):
    place = {"Chr": 1, "Start": 100, "End": 900, "Strand": "+", "Length": 801}
    return "# Program:featureCounts v2\n" + turned(place, samples, corner="Geneid")


@every_kind
@pytest.mark.parametrize("labels", [SAMPLES, None])
def test_featurecounts(read, kind, labels):
    objects = read(featurecounts(), kind, labels)
    check(objects)
    assert "'Length'" in left_out(objects)
    assert not objects.warnings


@every_kind
@pytest.mark.parametrize(
    "path",
    [
        "/data/{}.bam",
        "out/{}_Aligned.sortedByCoord.out.bam",
        "star/{}/Aligned.out.bam",
        "{}.trimmed.hg38.bam",
    ],
)
def test_labels_may_name_a_bam_file_or_its_sample(read, kind, path):
    paths = [path.format(name) for name in SAMPLES]
    check(read(featurecounts(paths), kind, SAMPLES))
    check(read(featurecounts(paths), kind, paths), paths)


@every_kind
def test_the_summary_of_featurecounts_is_refused(read, kind):
    text = "Status\ta.bam\nAssigned\t9\nUnassigned_NoFeatures\t3\n"
    with pytest.raises(InvalidInputError, match="featureCounts' summary"):
        read(text, kind)


@every_kind
@pytest.mark.parametrize("names", [HTSEQ, sorted(f"__{n}" for n in HTSEQ), STAR])
def test_counters_of_reads_are_no_genes(read, kind, names):
    text = turned(more=[[name, 7, 8, 9] for name in names])
    objects = read(text, kind, SAMPLES)
    check(objects)
    assert "4 rows of reads" in left_out(objects)
    check(read(text, kind))

    rows = zip(*(line.split("\t") for line in text.splitlines()), strict=True)
    check(read(lines(rows).replace("gene", "id"), kind, SAMPLES))


def test_ambiguous_alone_is_a_feature(read):
    assert "ambiguous" in read(turned(more=[["ambiguous", 7, 8, 9]])).columns


def test_a_model_that_was_trained_on_summaries_still_gets_them_all(read):
    text = turned(more=[["REV__A", 1, 2, 3], ["REV__B", 4, 5, 6]])
    wanted = [*GENES, "REV__A"]
    assert read(text, wanted=wanted).columns == [*wanted, "REV__B"]
    assert read(text, "vectors", wanted=wanted).columns == wanted


def one_sample(*between):
    return [[gene, *between, row[0]] for gene, row in zip(GENES, COUNTS, strict=True)]


@every_kind
@pytest.mark.parametrize("between", [(), ("symbol",)])
@pytest.mark.parametrize("names", [[], ["__no_feature"]])
def test_one_sample_without_a_header_is_named_by_its_file(read, kind, between, names):
    rows = one_sample(*between) + [[n, *[""] * len(between), 5] for n in names]
    check(read(lines(rows), kind, name="P7.htseq.counts.txt"), ["P7"])


def test_a_first_gene_that_the_model_lacks_is_no_header(read):
    check(read(lines(one_sample()), wanted=GENES[1:], name="P7"), ["P7"])


def test_a_sample_may_be_called_by_a_number(read):
    check(read(lines([["gene_id", 1001], *one_sample()])), ["1001"])


def test_several_samples_without_a_header_are_refused(read):
    with pytest.raises(InvalidInputError, match="Add a header"):
        read(turned().partition("\n")[2])


@every_kind
@pytest.mark.parametrize("header", ["", "V1\tV2\tV3\tV4\n"])
def test_the_strand_of_star_is_asked_for(read, kind, header):
    rows = [[name, 9, 9, 9] for name in STAR]
    rows += [[gene, count + 1, 1, count] for gene, count in one_sample()]
    text = header + lines(rows)
    strands = [each["value_column"] for each in choices(read, text, kind)]
    assert strands == ["unstranded", "forward", "reverse"]
    for column in ("reverse", "4"):
        name = "P7_ReadsPerGene.out.tab"
        check(read(text, kind, name=name, value_column=column), ["P7"])


@every_kind
@pytest.mark.parametrize(
    "header",
    [
        ["Name", "Length", "EffectiveLength", "TPM", "NumReads"],
        ["target_id", "length", "eff_length", "tpm", "est_counts"],
        ["gene_id", "length", "effective_length", "FPKM", "expected_count"],
    ],
)
def test_the_quantity_of_one_sample_is_asked_for(read, kind, header):
    text = lines([header, *one_sample(900, 750.5, 0.25)])
    options = choices(read, text, kind)
    assert options == [{"value_column": name} for name in header[3:]]
    check(read(text, kind, name="P7.tsv", **options[1]), ["P7"])


def maxquant(*families):
    header = ["Protein IDs", "Peptides", "Score", "Intensity", "iBAQ peptides"]
    header += [f"{family} {name}" for family in families for name in SAMPLES]
    header += ["Only identified by site", "Reverse", "Potential contaminant", "id"]
    proteins = [*zip(GENES, COUNTS, [["", "", ""]] * 4, strict=True)]
    proteins += [
        ("P9", [1, 2, 3], ["+", "", ""]),
        ("REV__P8", [1, 2, 3], ["", "+", ""]),
        ("P7;CON__P7", [1, 2, 3], ["", "", "+"]),
    ]
    rows = [header]
    for name, counts, flags in proteins:
        others = [5] * 3 * (len(families) - 1)
        rows.append([name, 4, 99.5, 1000, 7, *others, *counts, *flags, len(rows)])
    return lines(rows)


@every_kind
def test_maxquant(read, kind):
    text = maxquant("Peptides", "Intensity", "iBAQ", "LFQ intensity")
    objects = read(text, kind, SAMPLES)
    check(objects)
    assert objects.reading.sample_pattern == "LFQ intensity *"
    assert "3 rows marked" in left_out(objects)
    check(read(text, kind))
    whole = [f"LFQ intensity {name}" for name in SAMPLES]
    check(read(text, kind, whole), whole)
    check(read(text.replace(" ", "."), kind, SAMPLES))


@every_kind
def test_another_family_of_maxquant(read, kind):
    text = maxquant("LFQ intensity", "iBAQ")
    whole = [f"iBAQ {name}" for name in SAMPLES]
    assert read(text, kind, whole).reading.sample_pattern == "iBAQ *"
    check(read(text, kind, whole), whole)
    check(read(text, kind, remembered_sample_pattern="iBAQ *"))

    text = maxquant("Intensity", "iBAQ")
    options = choices(read, text, kind, SAMPLES)
    assert options == [{"sample_pattern": "Intensity *"}, {"sample_pattern": "iBAQ *"}]
    check(read(text, kind, SAMPLES, **options[1]))


def test_a_new_file_without_the_family_of_training_is_asked_about(read):
    options = choices(
        read, maxquant("Intensity"), remembered_sample_pattern="LFQ intensity *"
    )
    assert options == [{"sample_pattern": "Intensity *"}]


def test_reporter_families_are_kept_apart(read):
    reporter = "Reporter intensity"
    text = maxquant(f"{reporter} corrected", f"{reporter} count", reporter)
    check(read(text, sample_pattern=f"{reporter} *"))


def mzmine(version, mass=100):
    if version == 2:
        header = ["row ID", "row m/z", "row retention time"]
        headings = ["{}.mzML Peak height", "{}.mzML Peak area"]
    else:
        header = ["id", "mz", "rt"]
        headings = ["datafile:{}.mzML:height", "datafile:{}.mzML:area"]
    rows = [header + [each.format(name) for each in headings for name in SAMPLES]]
    for at, counts in enumerate(COUNTS):
        areas = [count or "" for count in counts]
        rows.append([at + 1, mass + at + 0.12345, 2.5, 5, 5, 5, *areas])
    return lines([[*row, ""] for row in rows], ",")


@every_kind
@pytest.mark.parametrize("version", [2, 3])
def test_mzmine(read, kind, version):
    peaks = [f"m/z 10{at}.123 at 2.50 min (row {at + 1})" for at in range(4)]
    text = mzmine(version)
    files = [f"{name}.mzML" for name in SAMPLES]
    whole = text.partition("\n")[0].split(",")[6:9]
    for labels in (SAMPLES, files, whole):
        check(read(text, kind, labels), labels, peaks)
    check(read(text, kind, wanted=peaks), files, peaks)
    numbers = ["1", "2", "3", "4"]
    check(read(text, kind, wanted=numbers), files, numbers)


def test_the_rows_of_another_alignment_are_other_features(read):
    peaks = read(mzmine(2), labels=SAMPLES).columns
    assert set(peaks).isdisjoint(read(mzmine(2, mass=200), wanted=peaks).columns)


def metaboanalyst(corner, *facts):
    rows = [[gene, *row, 5] for gene, row in zip(GENES, COUNTS, strict=True)]
    return lines([[corner, *SAMPLES, "S4"], *facts, *rows], ",")


@every_kind
@pytest.mark.parametrize("corner", ["Sample", "", "Metabolite"])
@pytest.mark.parametrize(
    "row", ["Label a b a b", "Muscle_loss a b a b", "Group 0 1 0 1"]
)
def test_metaboanalyst(read, kind, corner, row):
    name, *labels = row.split()
    text = metaboanalyst(corner, [name, *labels])
    objects = read(text, kind, training=True)
    check(objects.subset(range(3)))
    assert (objects.text["label"], objects.reading.label_column) == (labels, name)
    check(read(text, kind).subset(range(3)))


def test_which_of_two_rows_holds_the_labels_is_asked(read):
    text = metaboanalyst("Sample", ["Diet", *"abab"], ["Site", *"xxyy"])
    options = choices(read, text, "vectors", training=True)
    assert options == [{"label_column": "Diet"}, {"label_column": "Site"}]
    objects = read(text, "vectors", training=True, roles={"label": "Diet"})
    assert (objects.columns, objects.others) == (GENES, {"Site": list("xxyy")})


def olink(*more):
    header = "SampleID SampleType OlinkID Assay AssayType Subject SampleQC LOD NPX"
    rows = [header.split()]
    for at, (gene, counts) in enumerate(zip(GENES, COUNTS, strict=True)):
        for name, count in zip(SAMPLES, counts, strict=True):
            rows.append([name, "SAMPLE", f"OID{at}", gene, "assay", "P", "PASS", 1])
            rows[-1].append(count)
    return lines([*rows, *(row.split() for row in more)], ";")


@pytest.mark.parametrize("kind", ["vectors", "records"])
def test_olinks_long_export(read, kind):
    text = olink(
        "PC1 PLATE_CONTROL OID0 TP53 assay P PASS 1 5",
        "S1 SAMPLE OID9 Ext ext_ctrl P WARN 1 5",
        "S1 SAMPLE OID8 GONE assay P WARN 1 NA",
    )
    objects = read(text, kind, SAMPLES)
    check(objects)
    for words in ("1 control sample", "1 control assay", "'GONE'"):
        assert words in left_out(objects)
    assert "marks 1 sample" in objects.warnings[0]
    assert objects.others == {"Subject": ["P"] * 3}
    check(read(text, kind))


def test_a_protein_on_two_of_olinks_panels_is_two_features(read):
    objects = read(olink("S1 SAMPLE OID7 TP53 assay P PASS 1 5"), "vectors", SAMPLES)
    assert objects.columns == ["TP53_OID0", *GENES[1:], "TP53_OID7"]


def test_what_olink_cannot_give_is_refused_by_name(read):
    with pytest.raises(InvalidInputError, match="Olink long export has a second"):
        read(olink("S1 SAMPLE OID0 TP53 assay P PASS 1 5"), "vectors")
    with pytest.raises(InvalidInputError, match=r"Olink long export.*as vectors"):
        read(olink())


SEQ_IDS = ["10000-28", "10001-7", "10003-15", "10006-25"]


def adat():
    facts = ["PlateId", "SampleId", "SampleType", "Barcode", "RowCheck"]
    rows = [["!Checksum", "0a"], ["^HEADER"], *[["!Key", "a, b"]] * 70]
    rows += [["^COL_DATA"], ["!Name", "SeqId", "Type"], ["^ROW_DATA"]]
    rows += [["!Name", *facts], ["^TABLE_BEGIN"]]
    rows.append([*[""] * 5, "SeqId", *SEQ_IDS, "2171-12"])
    rows.append([*[""] * 5, "Type", *["Protein"] * 4, "Hybridization Control Elution"])
    rows.append([*facts, *[""] * 6])
    for name, counts in zip(SAMPLES, np.transpose(COUNTS), strict=True):
        rows.append(["A", name, "Sample", f"B{name}", "PASS", "", *counts, 9])
    for name in ("Calibrator", "Calibrator", "Buffer", "QC"):
        rows.append(["A", name, name, "", "PASS", "", 1, 2, 3, 4, 9])
    return lines(rows)


@every_kind
def test_somascan(read, kind):
    objects = read(adat(), kind, SAMPLES)
    check(objects, features=SEQ_IDS)
    assert "4 control samples ('Buffer', 'Calibrator', 'QC')" in left_out(objects)
    assert "1 control reagent" in left_out(objects)
    check(read(adat(), kind, wanted=SEQ_IDS), features=SEQ_IDS)
    barcodes = [f"B{name}" for name in SAMPLES]
    check(read(adat(), kind, barcodes), barcodes, SEQ_IDS)


def test_a_damaged_adat_is_refused_by_name(read):
    for text in (adat().partition("^TABLE")[0], adat().replace("PASS\t\t", "PASS\t")):
        with pytest.raises(InvalidInputError, match="SomaScan ADAT"):
            read(text, "vectors")


@every_kind
@pytest.mark.parametrize("labels", [SAMPLES, None])
@pytest.mark.parametrize(
    "headings",
    [
        ["baseMean", "log2FoldChange", "lfcSE", "stat", "pvalue", "padj"],
        ["logFC", "logCPM", "PValue", "FDR", "gene_length"],
        ["mz", "mzmin", "mzmax", "rt", "rtmin", "rtmax", "npeaks"],
        ["N.Sequences", "N.Proteotypic.Sequences", "Q.Value"],
        ["m/z", "RT [min]", "Mol. weight [kDa]", "Score"],
    ],
)
def test_annotations_of_unknown_tools_are_no_samples(read, kind, labels, headings):
    numbers = dict.fromkeys(headings, 1.5)
    for text in (turned(before=numbers), turned(after=numbers)):
        objects = read(text, kind, labels)
        check(objects)
        assert repr(headings[0]) in left_out(objects)


@every_kind
def test_an_unknown_column_is_left_out_or_asked_about(read, kind):
    text = turned(before={"Tailing": 2, "KO": 3})
    objects = read(text, kind, SAMPLES)
    check(objects)
    assert "2 columns with no label" in objects.warnings[0]

    no, yes = choices(read, text, kind)
    check(read(text, kind, known_ids=no["ids"]))
    assert read(text, kind, **yes).ids == ["Tailing", "KO", *SAMPLES]


def test_a_sample_without_a_label_is_not_taken_for_an_annotation(read):
    check(read(turned(), labels=SAMPLES[1:]))
    names = ["Ann", "S2", "S3"]
    check(read(turned(samples=names), labels=["ann", "S2", "S3"]), names)
    names = ["RT", "MW", "GC"]
    check(read(turned(samples=names), labels=names), names)


def test_fractions_among_counts_are_asked_about(read):
    rows = [[f"g{at}", at + 0.5, at + 1, at + 2, at + 3] for at in range(12)]
    text = lines([["gene", "k2", *SAMPLES], *rows])
    assert choices(read, text, wanted=["g1"])[0] == {"ids": SAMPLES}


@every_kind
def test_the_families_of_an_unknown_tool_are_asked_about(read, kind):
    shares = {f"{name}_TPM": 0.5 for name in SAMPLES}
    text = turned(shares, [f"{name}_count" for name in SAMPLES])
    for labels in (SAMPLES, None):
        options = choices(read, text, kind, labels)
        assert options == [{"sample_pattern": "*_TPM"}, {"sample_pattern": "*_count"}]
        check(read(text, kind, labels, **options[1]))


@every_kind
def test_a_pattern_picks_the_samples_and_is_remembered(read, kind):
    text = turned({"x1": 5}, [f"run [{name}]" for name in SAMPLES], corner="")
    objects = read(text, kind, SAMPLES, sample_pattern="run [*]")
    check(objects)
    assert objects.reading.sample_pattern == "run [*]"
    check(read(text, kind, remembered_sample_pattern="run [*]"))
    check(read(turned(), kind, remembered_sample_pattern="run [*]"))
    with pytest.raises(InvalidInputError, match="no column fits"):
        read(text, kind, sample_pattern="LFQ *")


def test_an_unclear_orientation_is_a_question(read):
    text = turned(corner="")
    rows, columns = choices(read, text, training=True)
    assert read(text, training=True, **rows).ids == GENES
    check(read(text, training=True, **columns))


def test_facts_beside_taxa_are_kept_apart(read):
    text = "sample,site,days,pH,Otu1,Otu2,Total\ns1,a,30,7,1,2,3\ns2,b,60,6,3,4,7\n"
    columns = [Column(name="days", role="time"), Column(name="ph", role="ignore")]
    objects = read(text, training=True, dictionary=Dictionary.of(columns))
    assert objects.columns == ["Otu1", "Otu2"]
    assert objects.others == {"site": ["a", "b"]}


def ensembl(*endings):
    return [f"ENSG0000010000{at}{ending}" for at, ending in enumerate(endings)]


@pytest.mark.parametrize(
    ("known", "new"),
    [((".1", ".2"), ("", "")), (("", ""), (".1", ".2")), ((".1", ".2"), (".1", ".3"))],
)
def test_a_gene_is_found_under_another_version(read, known, new):
    known, new = ensembl(*known), ensembl(*new)
    text = lines([["", "S1"], [new[0], 1], [new[1], 3]])
    assert read(text, "vectors", wanted=known).columns == known
    taxa = Taxa(known, ignores_versions=True)
    shares = taxa.admit(read(text, wanted=known), NAMES).values
    assert shares.tolist() == [[0.25, 0.75]]


NAMES = ModelNames(*[None] * len(ModelNames._fields))


def test_a_genes_copy_on_y_stays_apart():
    taxa = Taxa(["ENSG00000182378.14", "ENSG00000182378.14_PAR_Y"])
    columns = ["ENSG00000182378.15_PAR_Y", "ENSG00000182378"]
    objects = Dataset("abundances", np.array([[1.0, 3.0]]), ["S1"], columns)
    assert taxa.admit(objects, NAMES).values.tolist() == [[0.75, 0.25]]


def test_a_stored_model_that_matched_some_versions_answers_as_before():
    taxa = Taxa(ensembl(".1", ".2"))
    objects = Dataset("abundances", np.array([[1.0, 3.0]]), ["S1"], ensembl(".1", ".3"))
    assert taxa.admit(objects, NAMES).values.tolist() == [[0.25, 0]]
    taxa = replace(taxa, ignores_versions=True)
    assert taxa.admit(objects, NAMES).values.tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("is_long", [False, True])
def test_a_batch_does_not_cut_a_sample_apart(tmp_path, monkeypatch, is_long):
    monkeypatch.setattr("protolvq.io.pieces._PIECE_BYTES", 60_000)
    values = np.random.default_rng(0).integers(100, 999, (80, 300))
    ids = [f"S{at}" for at in range(80)]
    genes = [f"G{at}" for at in range(300)]
    model = train(
        vectors=values.tolist(),
        feature_names=genes,
        labels=["a", "b"] * 40,
        positive_class="a",
        algorithm="glvq",
        validation={"folds": 0},
    )
    by_gene = list(zip(genes, values.T, strict=True))
    rows = [["gene", *ids], *([gene, *row] for gene, row in by_gene)]
    if is_long:
        rows = [["SampleID", "OlinkID", "Assay", "NPX"]]
        for gene, row in by_gene:
            rows += [[name, gene, gene, row[at]] for at, name in enumerate(ids)]
    path = tmp_path / "new.tsv"
    path.write_text(lines(rows))
    batch = Batch(Query(), model.target, {"vectors": path}, NO_LIMITS, tmp_path)
    (chunk,) = batch
    assert chunk.answers.objects.values.tolist() == values.tolist()


def case_fields(case, name, kind):
    folder = shared(f"cases/{case}")
    fields = {kind: folder / name, "positive_class": "case"}
    if (folder / "labels.csv").exists():
        fields |= {"labels": folder / "labels.csv", "label_column": "dx"}
    return fields


@pytest.mark.parametrize(
    ("case", "name", "kind", "n_features"),
    [
        ("featurecounts-length", "raw.txt", "abundances", 40),
        ("htseq-summary-rows", "t.tsv", "abundances", 40),
        ("maxquant-groups", "raw.txt", "abundances", 38),
        ("metaboanalyst-columns", "t.csv", "vectors", 40),
        ("mzmine-table", "t.csv", "abundances", 40),
        ("olink-long", "t.csv", "records", 8),
        ("somascan-adat", "t.adat", "vectors", 6),
    ],
)
def test_shared_cases_train(case, name, kind, n_features):
    reading = dry_run(**case_fields(case, name, kind))["reading"]
    assert (reading["n_objects"], reading["n_features"]) == (40, n_features)


SIX = [f"N0{number}" for number in range(1, 7)]


@pytest.mark.parametrize(
    ("case", "name", "new", "ids"),
    [
        ("ensembl-version", "t.tsv", "new.tsv", SIX),
        ("featurecounts-length", "t.tsv", "new.txt", SIX),
        ("htseq-single", "t.tsv", "N02.txt", ["N02"]),
        ("htseq-summary-rows", "t.tsv", "new.tsv", ["A", "B"]),
        ("maxquant-groups", "t.tsv", "new.txt", SIX),
        ("star-single", "t.csv", "T02.ReadsPerGene.out.tab", ["T02"]),
    ],
)
def test_shared_cases_are_answered(case, name, new, ids):
    model = train(**case_fields(case, name, "abundances"), validation={"folds": 0})
    fields = {"abundances": shared(f"cases/{case}/{new}")}
    if case == "star-single":
        with pytest.raises(InvalidInputError) as refusal:
            model.predict(**fields)
        fields = answered(fields, refusal.value.questions[0]["choices"][2])
    reply = model.predict(**fields)
    assert [each["id"] for each in reply["predictions"]] == ids
    assert not reply["warnings"]


@pytest.mark.parametrize("cell", ["NA", ""])
def test_a_first_gene_without_its_count_is_no_header(read, cell):
    objects = read(lines([["TP53", cell], *one_sample()[1:]]), name="P7")
    assert (objects.ids, objects.columns) == (["P7"], GENES)


def test_a_first_row_of_an_unknown_gene_is_no_header(read):
    with pytest.raises(InvalidInputError, match="Add a header"):
        read(turned().partition("\n")[2], wanted=GENES[1:])


def test_the_totals_below_mzmines_table_are_no_peak(read):
    text = mzmine(2) + "Total,406.4,10,20,20,20,104,87,112,\n"
    assert len(read(text, labels=SAMPLES).columns) == 4


@every_kind
def test_a_short_adat_is_split_at_its_tabs(read, kind):
    text = adat().replace("!Key\ta, b\n" * 68, "")
    check(read(text, kind, SAMPLES), features=SEQ_IDS)


@pytest.mark.parametrize("counter", ["__no_feature", "N_unmapped"])
def test_counters_of_reads_are_no_genes_in_a_request(counter):
    rows = [{"TP53": 10 + 40 * (at % 2) + at, "EGFR": 30} for at in range(12)]
    counted = [row | {counter: 900} for row in rows]
    fields = {"labels": ["a", "b"] * 6, "positive_class": "b"}
    assert dry_run(abundances=counted, **fields)["reading"]["n_features"] == 2
    model = train(abundances=counted, **fields, validation={"folds": 0}, n_jobs=1)
    answers = [model.predict(abundances=each) for each in (rows, counted)]
    assert answers[0]["predictions"] == answers[1]["predictions"]


def test_an_earlier_model_still_counts_reads_without_a_gene():
    counts = np.array([[1.0, 1, 2]])
    objects = Dataset("abundances", counts, None, ["TP53", "EGFR", "__no_feature"])
    admitted = Taxa(["TP53", "EGFR"]).admit(objects, NAMES)
    assert admitted.values.tolist() == [[0.25, 0.25]]


@every_kind
def test_a_row_of_units_above_the_samples(read, kind):
    samples = zip(SAMPLES, *COUNTS, strict=True)
    text = lines([["id", *GENES], ["", *["reads"] * len(GENES)], *samples])
    check(read(text, kind, SAMPLES))


@every_kind
def test_genes_with_more_descriptions_than_samples(read, kind):
    words = dict.fromkeys(["chr", "strand", "symbol", "biotype", "description"], "x")
    check(read(turned(words), kind))


@every_kind
def test_the_counts_of_gdc_are_one_sample(read, kind):
    measures = ["unstranded", "tpm_unstranded", "fpkm_unstranded"]
    text = turned(samples=measures, corner="gene_id")
    assert choices(read, text, kind) == [{"value_column": name} for name in measures]
    check(read(text, kind, value_column="unstranded"), ["table"])


def test_a_column_unlike_the_samples_in_name_and_values_is_asked_about(read):
    genes = [f"gene{number}" for number in range(30)]

    def table(heading, values):
        rows = [[gene, at, at + 1, at + 2, values[at]] for at, gene in enumerate(genes)]
        return lines([["gene", *SAMPLES, heading], *rows])

    scattered = [number % 3 for number in range(30)]
    text = table("cluster_k3", scattered)
    assert choices(read, text, wanted=genes)[0] == {"ids": SAMPLES}
    assert len(read(text, wanted=genes, is_for_old_model=True).ids) == 4
    assert len(read(table("S4", scattered), wanted=genes).ids) == 4
    assert len(read(table("pool_1", range(30)), wanted=genes).ids) == 4
