"""Ids of genes, whose version changes with each release of an annotation."""

import re
from collections import Counter
from collections.abc import Callable, Collection

_VERSIONED = re.compile(r"(ENS[A-Z]*\d{9,}|[NX][MRP]_\d+)\.\d+(?:_\d+)?(_PAR_Y)?")


def without_version(gene: str) -> str:
    """Take the version off an id of Ensembl or RefSeq, and leave other names alone.

    GENCODE's `_PAR_Y` stays, since it tells a gene's copy on Y from that on X.
    """
    match = _VERSIONED.fullmatch(gene)
    if match is None:
        return gene
    return match[1] + (match[2] or "")


def speller(wanted: Collection[str]) -> Callable[[str], str]:
    """Give a function that writes a gene's id in the version that is `wanted`."""
    genes = {name: without_version(name) for name in wanted}
    counts = Counter(genes.values())
    by_gene = {gene: name for name, gene in genes.items() if counts[gene] == 1}

    def spell(name: str) -> str:
        return by_gene.get(without_version(name), name)

    return spell
