"""The command line that the speed and accuracy benchmarks share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection


def parse_sections(parser: ArgumentParser, names: Collection[str]) -> Namespace:
    """Parse the command line, whose positional arguments choose among the named sections."""
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(names)} (default: all)")
    options = parser.parse_args()
    for name in options.sections:
        if name not in names:
            parser.error(f"no section {name!r}: choose from {', '.join(names)}")
    options.sections = options.sections or list(names)
    return options
