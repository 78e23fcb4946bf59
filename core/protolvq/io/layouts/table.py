"""The table of other tools' layouts. A new tool is an entry here, and a test."""

import re

from protolvq.io.layouts import metabolomics, microbiome, olink, somascan, transcripts
from protolvq.io.layouts.layout import Layout, Summaries, headed

# The first that fits is taken.
LAYOUTS = (
    Layout(
        "a GEO series matrix",
        transcripts.find_geo,
        transcripts.geo_table,
    ),
    Layout(
        "a SomaScan ADAT file",
        somascan.find_adat,
        somascan.adat_table,
        has_samples_in_columns=False,
        needs_tabs=True,
    ),
    Layout(
        "an Olink long export",
        headed("sample ?id", "olink ?id", "npx|quantified value"),
        olink.long_table,
        has_samples_in_columns=False,
        is_logarithmic=True,
    ),
    Layout(
        "an Olink wide export",
        olink.find_wide,
        olink.wide_table,
        has_samples_in_columns=False,
        is_logarithmic=True,
    ),
    Layout(
        "a mothur shared file",
        microbiome.find_mothur,
        microbiome.mothur_table,
        has_samples_in_columns=False,
        usual_kind="abundances",
    ),
    Layout(
        "a MetaPhlAn profile",
        microbiome.find_metaphlan_profile,
        microbiome.metaphlan_profile,
    ),
    Layout(
        "merged MetaPhlAn profiles",
        microbiome.find_merged_metaphlan,
        microbiome.merged_metaphlan,
    ),
    Layout(
        "a Bracken report",
        headed("name", "new est reads"),
        microbiome.bracken_report,
    ),
    Layout(
        "combined Bracken reports",
        headed("name", ".+ num", ".+ frac"),
        feature_columns=("name",),
        families=("*_num",),
    ),
    Layout(
        "a featureCounts summary",
        transcripts.find_featurecounts_summary,
        transcripts.refuse_featurecounts_summary,
    ),
    Layout(
        "a featureCounts table",
        headed("geneid", "chr", "start", "end", "strand", "length"),
        feature_columns=("geneid",),
    ),
    Layout(
        "STAR's reads per gene",
        transcripts.find_star,
        transcripts.star_table,
        measures=transcripts.STRANDS,
        summaries=Summaries(
            re.compile("N_(unmapped|multimapping|noFeature|ambiguous)"),
            "of reads that STAR gave to no gene",
        ),
    ),
    Layout(
        "MaxQuant's protein groups",
        headed("(majority )?protein ids", "(lfq |reporter )?intensity.*|ibaq.*|score"),
        feature_columns=("protein ids", "majority protein ids", "gene names"),
        families=(
            "LFQ intensity *",
            "Reporter intensity corrected *",
            "Reporter intensity *",
            "Intensity *",
            "iBAQ *",
        ),
        usual_family="LFQ intensity *",
        annotations=("Reporter intensity count *", "iBAQ peptide*"),
        summaries=Summaries(
            re.compile("(REV|CON)__.+"), "of MaxQuant's decoys and contaminants"
        ),
        flags=(
            "reverse",
            "decoy",
            "potential contaminant",
            "contaminant",
            "only identified by site",
        ),
    ),
    Layout(
        "an MZmine feature table",
        headed("row m z", "row retention time"),
        metabolomics.mzmine_table,
        families=("* Peak area", "* Peak height"),
        usual_family="* Peak area",
    ),
    Layout(
        "an MZmine 3 feature table",
        headed("mz", "rt", "datafile .+"),
        metabolomics.mzmine_table,
        families=("datafile:*:area", "datafile:*:height"),
        usual_family="datafile:*:area",
    ),
    Layout(
        "a MetaboAnalyst table",
        metabolomics.find_metaboanalyst,
        metabolomics.metaboanalyst_table,
    ),
    # HTSeq writes this, and so do many scripts.
    Layout(
        "one sample's values without a header",
        transcripts.find_one_sample,
        transcripts.one_sample_table,
        measures={"count": "the values"},
        summaries=Summaries(
            re.compile(
                "(X?__)?(no_feature|too_low_aQual|not_aligned|alignment_not_unique)"
                "|X?__ambiguous.*"
            ),
            "of reads that HTSeq gave to no gene",
            companions=("ambiguous",),
        ),
    ),
)

SUMMARIES = tuple(layout.summaries for layout in LAYOUTS if layout.summaries)
