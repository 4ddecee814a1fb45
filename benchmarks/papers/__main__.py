"""Runs the experiments, prints their tables, and fails if a target is missed."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import data_folder
from benchmarks.papers import open_set, ten_classes, time_frequency
from benchmarks.papers.cwru import Study

EXPERIMENTS = {
    "open-set": open_set.product,
    "rivals": open_set.comparisons,
    "ten-classes": ten_classes.main,
    "sharpness": time_frequency.sharpness,
    "detector": time_frequency.detector,
}


def main(arguments: Sequence[str] | None = ()) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="a folder that keeps and reuses finished runs")
    options = parser.parse_args(arguments)
    if not (data := data_folder()):
        return 0
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    study, missed = Study(data, options.seeds, options.cache), []
    for name in options.only:
        missed += [target for target, met in EXPERIMENTS[name](study).items() if not met]
    for target in missed:
        print(f"Missed: {target}")
    return bool(missed)


if __name__ == "__main__":
    raise SystemExit(main(None))
