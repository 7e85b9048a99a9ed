"""Score leafbound's defaults beside its peers, and print Markdown tables."""

from argparse import ArgumentParser

from benchmarks import REGRESSORS
from benchmarks.accuracy import comparisons, repeats
from benchmarks.accuracy.certificates import certificates
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import CLASS_TABLES, SEEDS, SIMULATIONS, TABLES
from benchmarks.development import DEVELOPMENT
from benchmarks.markdown import print_machine
from benchmarks.sections import parse_sections

SECTIONS = {
    "mean": comparisons.mean,
    "response": comparisons.response,
    "risk": comparisons.risk,
    "development": comparisons.development,
    "split": repeats.split,
    "questions": repeats.questions,
    "classifier": comparisons.classifier,
    "certificates": certificates,
}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*TABLES, *SIMULATIONS, *DEVELOPMENT, *CLASS_TABLES])
    parser.add_argument("--estimators", nargs="+", choices=REGRESSORS, default=list(REGRESSORS))
    parser.add_argument("--splits", type=int, choices=range(1, len(SEEDS) + 1), default=len(SEEDS))
    parser.add_argument("--live", action="store_true", help="run the peers, in place of their recorded scores")
    options = parse_sections(parser, SECTIONS)
    print_machine()
    if options.splits < len(SEEDS):
        print(f"\nRecorded scores are means of {len(SEEDS)} splits, so ratios to them are rough in this run.")
    for name in options.sections:
        SECTIONS[name](Trial(options.cases, options.estimators, options.splits, options.live))


if __name__ == "__main__":
    main()
