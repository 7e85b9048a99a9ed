"""The command line. Each command imports the library when it runs, so that `--help` does not wait for it."""

import gc
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

import leafbound
from leafbound.cli import assumptions, evaluate, fit, predict, rates, recalibrate, report, studies
from leafbound.cli.flags import with_flag_groups
from leafbound.cli.terminal import tell

# Rich's help pages would take longer to import than all the rest.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
_MODEL_COMMANDS = fit.fit, predict.predict, evaluate.evaluate, recalibrate.recalibrate, report.report
for command in (*_MODEL_COMMANDS, assumptions.assumptions):
    app.command()(with_flag_groups(command))
studies.add_to(rates.app)
app.add_typer(rates.app, name="rates")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"leafbound {leafbound.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Honest forests that say how far each prediction can be trusted, and what limits it."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code. Typer deals with bad usage, Ctrl-C and a closed pipe."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), _unwinding_on_signals(), _collecting_seldom():
        warnings.showwarning = lambda message, *_: tell(f"Warning: {message}")
        try:
            app(arguments, prog_name="leafbound")
        except SystemExit as stop:
            return int(stop.code or 0)
        except (ValueError, TypeError, ImportError, OSError, MemoryError, OverflowError) as error:
            tell(f"Error: {_explained(error)}")
    return 1


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Importing and compiling make millions of lasting objects. Scanning those takes a tenth of a first fit."""
    before = gc.get_threshold()
    gc.set_threshold(100_000, 50, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP stop a command as Ctrl-C does, so that it removes its temporary files on the way out.

    A signal that is ignored, as under `nohup`, stays so. Only the main thread may set a handler.
    """
    stops = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in stops if is_main and signal.getsignal(number) is signal.SIG_DFL]
    for number in taken:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    return "A number is too large to work with." if isinstance(error, OverflowError) else str(error)
