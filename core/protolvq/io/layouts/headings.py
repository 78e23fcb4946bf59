"""What the words of a heading say about its column, whichever tool wrote it."""

import re
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")
# The joints of "baseMean", "NumReads" and "EffectiveLength".
_CAMEL_JOINT = re.compile(r"(?<=[a-z\d])(?=[A-Z])")

# A heading describes the features if it has one of these words...
_ANNOTATIONS = frozenset(
    """
    length len width start end stop position pos chr chrom chromosome strand gc locus
    mz mzmin mzmax mzmed mass weight mw kda charge adduct formula isotopes ccs mobility
    rt rtmin rtmax rtmed retention ri npeaks pcgroup fwhm ppm
    score confidence probability coverage pep peptides psms sequences proteins aas
    pvalue pval padj qvalue qval fdr value lfcse stat logfc logcpm fold foldchange
    log2fc aveexpr mean basemean average median variance sd cv rsd total totals sum sums
    id ids taxid geneid entrez entrezid symbol name names description biotype type
    taxonomy lineage annotation accession gene genes protein numotus
    """.split()  # noqa: SIM905
)
# ...and no others than these.
_QUALIFIERS = frozenset(
    """
    row feature transcript exon exonic tx effective eff base grand content percent
    m z time min max med minutes sec s da mol molecular exact neutral monoisotopic calc
    apex precursor index delta error p q adj adjusted log log2 log10 change lfc se
    n no num number of unique razor proteotypic sequence group first majority
    ncbi clade tax ensembl hgnc external alignment compound metabolite ms ms1 ms2
    """.split()  # noqa: SIM905
)
_VOCABULARY = _ANNOTATIONS | _QUALIFIERS

_QUANTITIES = (
    "lfq|maxlfq|ibaq|intensity|intensities|abundances?|quantity|area|height"
    "|counts?|reads|tpm|fpkm|rpkm|cpm"
)
_QUANTITY_QUALIFIERS = (
    "est|estimated|expected|num|read|raw|norm|normali[sz]ed|relative|peak|spectral"
    "|unique|total|razor|uq"
)
_STRANDS = "unstranded|stranded|first|second|forward|reverse|sense|antisense"
_QUANTITY = rf"(?:(?:{_QUANTITY_QUALIFIERS}|{_QUANTITIES})[ ._])*(?:{_QUANTITIES})"
_MEASURE = re.compile(rf"(?:{_QUANTITY}|numreads|{_STRANDS})(?: (?:{_STRANDS}|uq))*")
_QUANTITY_FIRST = re.compile(rf"({_QUANTITY}[ ._:]+).+", re.I)
_QUANTITY_LAST = re.compile(rf".+?([ ._:]+{_QUANTITY})", re.I)

_FEATURE_HEADING = re.compile(
    r"((ensembl|entrez|hgnc) )?"
    r"(gene|transcript|target|tracking|probe|mirna|protein|peptide|metabolite|compound"
    r"|analyte|feature)s?( ?(ids?|names?|symbol|group))?|symbol|id ref"
)

_DATA_FILE = re.compile(
    r".+\.([bs]am|cram|f(ast)?q|mz(x?ml|data)|cdf|raw|d|wiff2?|dia|cel)(\.gz)?", re.I
)
# What pipelines append to a sample's name, step by step.
_FILE_ENDINGS = re.compile(
    r"([._-]?(Aligned|ReadsPerGene)|[._-](sorted|sortedByCoord|sort|dedup|markdup|out"
    r"|htseq|counts?|genes|isoforms|results)|\.([bs]am|cram|f(ast)?q|mz(x?ml|data)|cdf"
    r"|raw|d|wiff2?|dia|cel|txt|[ct]sv|tab|sf|xlsx|gz))$",
    re.I,
)


def plain_words(heading: str) -> str:
    """Give a heading's words in lower case. R's `row.m.z` then equals `row m/z`."""
    return " ".join(_WORD.findall(heading.casefold()))


def _words(heading: str) -> set[str]:
    """Give a heading's words. One that is unknown is tried as several in camel case."""
    words: set[str] = set()
    for word in _WORD.findall(heading):
        is_known = word.casefold() in _VOCABULARY
        parts = [word] if is_known else _CAMEL_JOINT.split(word)
        words.update(part.casefold() for part in parts)
    return words


def names_an_annotation(heading: str) -> bool:
    """Tell a heading such as `Length` or `row m/z`, which can be no sample's name."""
    words = _words(heading)
    is_mass = {"m", "z"} <= words
    has_annotation = is_mass or not words.isdisjoint(_ANNOTATIONS)
    return has_annotation and words <= _VOCABULARY


def hints_at_an_annotation(heading: str) -> bool:
    """Tell a heading that has such a word among others."""
    return not _words(heading).isdisjoint(_ANNOTATIONS)


def names_a_measure(heading: str) -> bool:
    """Tell a heading such as `TPM`, which names a quantity and no sample."""
    return _MEASURE.fullmatch(plain_words(heading)) is not None


def names_features(heading: str) -> bool:
    """Tell a heading such as `gene_id`, below which features are listed."""
    return _FEATURE_HEADING.fullmatch(plain_words(heading)) is not None


def family_of(heading: str) -> str | None:
    """Give the pattern of a heading that names a quantity: `*_TPM` for `S1_TPM`."""
    last = _QUANTITY_LAST.fullmatch(heading)
    if last:
        return "*" + last[1]
    first = _QUANTITY_FIRST.fullmatch(heading)
    if first:
        return first[1] + "*"
    return None


@lru_cache(maxsize=64)
def _compiled(pattern: str) -> re.Pattern[str]:
    before, _, after = pattern.partition("*")
    expression = f"{re.escape(before)}(.+){re.escape(after)}"
    # R writes a point for a space.
    return re.compile(expression.replace(r"\ ", "[ ._]"), re.I)


def at_star(pattern: str, heading: str) -> str | None:
    """Give the part of a heading that a pattern's star stands for, if it fits."""
    match = _compiled(pattern).fullmatch(heading)
    return match[1].strip() if match else None


def names_a_data_file(heading: str) -> bool:
    """Tell a heading that is the name or path of an instrument's or aligner's file."""
    return _DATA_FILE.fullmatch(heading) is not None


def without_endings(file_name: str) -> str:
    """Give the sample's part of a name such as `S1_Aligned.sortedByCoord.out.bam`."""
    while True:
        shorter = _FILE_ENDINGS.sub("", file_name)
        if shorter in (file_name, ""):
            return file_name
        file_name = shorter
