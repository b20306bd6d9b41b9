"""Counts false alarms, inconclusive verdicts and the 3% increases caught, in the results of same-cell.yaml.

Exits with 1 on a false alarm, if nothing was compared or caught, or if a tenth of the comparisons are
inconclusive.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

MORE_WORK = "3% more work is free"
MOST_INCONCLUSIVE = 0.1


def runs_in(file: Path) -> list[Any]:
    return [run for cell in json.loads(file.read_text())["cells"] for run in cell["timings"]]


def count_verdicts(label: str, runs: list[Any]) -> Counter[str]:
    cases = [case for run in runs for case in run["cases"] if "comparison" in case]
    verdicts = Counter(case["comparison"]["verdict"] for case in cases)
    counts = ", ".join(f"{verdicts[name]} {name}" for name in ("same", "inconclusive", "slower", "faster"))
    print(f"{label}, {len(cases)} comparisons: {counts}")
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    options = parser.parse_args()
    runs = [run for file in options.results for run in runs_in(file)]
    verdicts = count_verdicts("A cell against itself", runs)
    pairs = [relation for run in runs for relation in run["relations"] if relation["statement"] == MORE_WORK]
    caught = [pair for pair in pairs if pair.get("holds") is False]
    print(f"3% more work: {len(caught)} of {len(pairs)} caught")
    for pair in pairs:
        print(f"  {'caught' if pair in caught else 'missed'}: {pair['evidence']}")
    decided = verdicts["inconclusive"] < MOST_INCONCLUSIVE * verdicts.total()
    passed = decided and bool(caught) and not verdicts["slower"] and not verdicts["faster"]
    sys.exit(not passed)


if __name__ == "__main__":
    main()
