"""What the examples share: a figure, saved in the folder that the command line names."""

import argparse
import sys
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

STYLE = {"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 11, "legend.frameon": False}


@contextmanager
def picture():
    """Yield two panels side by side, and save them under the name of the running script."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("folder", type=Path, help="where to save the picture")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(10, 3.7), dpi=90, layout="constrained")
        yield figure.subplots(1, 2)
        figure.savefig(folder / f"{Path(sys.argv[0]).stem}.png")
