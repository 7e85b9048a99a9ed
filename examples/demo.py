"""Fit the strength of concrete from the command line, predict for a new mix, and write the report."""

import csv
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = Path("build", "demo")

# A mix that is not in the table, in kg/m³. No specimen in the table is older than 365 days.
MIX = {
    "cement": 320,
    "blast_furnace_slag": 90,
    "fly_ash": 0,
    "water": 180,
    "superplasticizer": 7,
    "coarse_aggregate": 960,
    "fine_aggregate": 780,
}
AGES = [3, 7, 28, 90, 450]


def leafbound(*arguments):
    words = [str(argument) for argument in arguments]
    print(f"\n$ leafbound {shlex.join(words)}\n", flush=True)
    if code := subprocess.run([sys.executable, "-m", "leafbound", *words], cwd=ROOT).returncode:
        sys.exit(code)


def write_queries(path):
    with (ROOT / path).open("w", newline="") as file:
        csv.writer(file).writerows([[*MIX, "age"], *([*MIX.values(), age] for age in AGES)])


def print_predictions(path):
    def limits(row, of):
        return f"{float(row[f'{of}_lower']):5.1f} to {float(row[f'{of}_upper']):5.1f}"

    line = "{:>5}  {:>8}  {:>17}  {:>14}  {:<13}  {}".format
    print("\nThe strength of one new mix in MPa, with estimated 95% intervals:\n")
    print(line("days", "strength", "the mix's average", "one specimen", "limited by", "").rstrip())
    with (ROOT / path).open(newline="") as file:
        for row in csv.DictReader(file):
            figures = f"{float(row['prediction']):.1f}", limits(row, "mean"), limits(row, "response")
            outside = "outside the data" if row["outside"] == "true" else ""
            print(line(row["age"], *figures, row["limited_by"], outside).rstrip())


def main():
    (ROOT / FOLDER).mkdir(parents=True, exist_ok=True)
    model, queries, predictions = (FOLDER / name for name in ("concrete.leafbound", "new.csv", "predictions.csv"))
    # Most mixes were tested at several ages. Grouping keeps each mix whole, so errors are those of a new mix.
    roles = "--target", "compressive_strength", "--group-by", ",".join(MIX)
    leafbound("fit", Path("examples", "concrete.csv"), *roles, "--out", model)
    write_queries(queries)
    leafbound("predict", model, queries, "--out", predictions)
    print_predictions(predictions)
    leafbound("report", model, "--out", FOLDER / "report.html")


if __name__ == "__main__":
    main()
