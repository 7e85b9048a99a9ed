"""Score leafbound's defaults beside its peers, and print Markdown tables."""

from argparse import ArgumentParser

from benchmarks import REGRESSORS
from benchmarks.accuracy import boosted, comparisons, forward, generated, repeats
from benchmarks.accuracy.certificates import certificates
from benchmarks.accuracy.doubling import doubling
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import SIMULATIONS, TABLES
from benchmarks.development import DEVELOPMENT
from benchmarks.hard import HARD
from benchmarks.held_out import HELD_OUT, HELD_OUT_CLASSES
from benchmarks.markdown import print_machine
from benchmarks.sections import parse_sections

CASES = sorted({*TABLES, *HELD_OUT, *SIMULATIONS, *HARD, *DEVELOPMENT, *HELD_OUT_CLASSES})
SECTIONS = {
    "tables": boosted.tables,
    "held_out": boosted.held_out,
    "simulations": boosted.simulations,
    "log_loss": boosted.log_loss,
    "mean": comparisons.mean,
    "hard": comparisons.hard,
    "response": comparisons.response,
    "risk": comparisons.risk,
    "development": comparisons.development,
    "fitting": generated.fitting,
    "unseen": generated.unseen,
    "doubling": doubling,
    "dated": forward.dated,
    "dated_fitting": forward.dated_fitting,
    "split": repeats.split,
    "questions": repeats.questions,
    "classifier": comparisons.classifier,
    "certificates": certificates,
}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--estimators", nargs="+", choices=REGRESSORS, default=list(REGRESSORS))
    parser.add_argument("--splits", type=int, choices=range(1, 11), help="at most this many a case (default: all)")
    parser.add_argument("--live", action="store_true", help="run the peers, in place of their recorded scores")
    options = parse_sections(parser, SECTIONS)
    print_machine()
    if options.splits:
        print("\nRecorded scores are means of all of a case's splits, so ratios to them are rough with fewer.")
    for name in options.sections:
        SECTIONS[name](Trial(options.cases, options.estimators, options.splits, options.live))


if __name__ == "__main__":
    main()
