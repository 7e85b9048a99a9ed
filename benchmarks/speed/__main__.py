"""Time leafbound beside its peers, and print Markdown tables."""

from argparse import ArgumentParser

from benchmarks.cases import TABLES
from benchmarks.large import LARGE
from benchmarks.markdown import print_machine
from benchmarks.sections import parse_sections
from benchmarks.speed import boosted, methods, plain, processes
from benchmarks.speed.forests import FORESTS
from benchmarks.speed.race import Race

SECTIONS = {
    "tables": boosted.tables,
    "large": boosted.large,
    "one_row": boosted.one_row,
    "error_model": boosted.error_model,
    "memory": processes.memory,
    "fit": plain.fit,
    "shapes": plain.shapes,
    "predict": plain.predict,
    "intervals": plain.intervals,
    "size": plain.size,
    "methods": methods.methods,
    "certified": methods.certified,
    "scaling": processes.scaling,
    "startup": processes.startup,
    "commands": processes.commands,
}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--libraries", nargs="+", choices=[*FORESTS, "catboost", "grf", "quantile-forest"])
    parser.add_argument("--cases", nargs="+", choices=[*TABLES, *LARGE], help="for tables, large, one_row and memory")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows, for a quick trial")
    options = parse_sections(parser, SECTIONS)
    print_machine()
    for name in options.sections:
        SECTIONS[name](Race(options.libraries, options.cases, options.scale))


if __name__ == "__main__":
    main()
