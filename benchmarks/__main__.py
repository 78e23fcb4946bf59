"""Runs the named benchmarks, or all, and prints their tables as Markdown."""

import argparse
import platform
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.common import RESULTS, Bench

NAMES = (
    "paper",
    "accuracy",
    "vectors",
    "joint",
    "family",
    "rows",
    "tables",
    "card",
    "panel",
    "rare",
    "follow_up",
    "spectra",
    "small_studies",
    "signals",
    "costly",
    "evidence",
    "guarantees",
    "training",
    "serving",
    "uploads",
    "drift",
    "in_use",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=", ".join(NAMES))
parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
parser.add_argument(
    "--peers", type=Path, required=True, help="the bin folder of the peers' environment"
)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"unknown benchmark {unknown}")
warnings.simplefilter("ignore")
RESULTS.mkdir(exist_ok=True)
print(f"Python {platform.python_version()} on {platform.machine()}")
for name in arguments.names or NAMES:
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").run(
        Bench(arguments.data, arguments.peers.absolute())
    )
