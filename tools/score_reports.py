"""Scores `gpuwhy.explain` on labelled reports: a folder of ID.txt files, with the labels in benchmarks/reports.csv."""

import argparse
import csv
import math
from collections import Counter
from pathlib import Path

import gpuwhy

LABELS = Path(__file__).resolve().parents[1] / "benchmarks" / "reports.csv"


def outcome(label: dict[str, str], report: gpuwhy.Report) -> str:
    """One of the outcomes that docs/accuracy.md describes."""
    accepted = {*label["causes"].split(), *label["also_ok"].split()}
    if report.verdict == "none":
        return "right" if label["verdict"] == "none" else "missed"
    if report.verdict == "diagnosed":
        if report.findings[0].cause not in accepted:
            return "wrong"
        return "bold" if label["verdict"] == "undetermined" else "right"
    if not accepted & {candidate.cause for candidate in report.candidates[:3]}:
        return "missed"
    return "right" if label["verdict"] == "undetermined" else "hedged"


def wilson(hits: int, total: int, z: float = 1.96) -> tuple[float, float]:
    """The 95% score interval of a proportion."""
    centre = (hits + z * z / 2) / (total + z * z)
    half = z * math.sqrt(hits * (total - hits) / total + z * z / 4) / (total + z * z)
    return centre - half, centre + half


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with LABELS.open(encoding="utf-8", newline="") as file:
        labels = [label for label in csv.DictReader(file) if (folder / f"{label['id']}.txt").exists()]
    if not labels:
        parser.error(f"{folder} holds no ID.txt that {LABELS.name} has a label for")
    counts = Counter(outcome(label, gpuwhy.explain_files(folder / f"{label['id']}.txt")) for label in labels)
    for name, count in counts.most_common():
        low, high = wilson(count, len(labels))
        print(f"{name:7} {count:4} of {len(labels)}  {count / len(labels):6.1%}  ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
