"""The arguments that commands share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from clinbayes.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Refuses with one short message, and lets a value such as -1/10 reach the code that can explain it."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **keywords)
        self._negative_number_matcher = re.compile(r"-\.?\d|-[-,]*\+")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def number(text: str) -> float:
    """A finite number with a decimal point."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        hint = "write a fraction, as in 0.95 for 95%" if "%" in text else "use a decimal point, as in 0.5"
        raise argparse.ArgumentTypeError(f"{text!r} is not a number; {hint}") from None
    if not abs(value) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")
    return value


def numbers(text: str) -> list[float]:
    """Numbers separated by commas."""
    return [number(part) for part in text.split(",")]


def add_file(parser: argparse._ActionsContainer, roles: str, flag: str = "file", **keywords: Any) -> None:
    """Add a table to read, with ``--column`` and ``--sheet``. Pass ``**file_options(args)`` on to the analysis."""
    parser.add_argument(flag, type=Path, metavar="FILE", help="CSV, TSV or XLSX; - for standard input", **keywords)
    parser.add_argument(
        "--column", action="append", default=[], metavar="ROLE=NAME", help=f"which column is which; roles: {roles}"
    )
    parser.add_argument("--sheet", help="the sheet of a workbook")


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords ``columns`` and ``sheet``."""
    columns: dict[str, str] = {}
    for pair in args.column:
        role, _, name = (part.strip() for part in pair.partition("="))
        if not name or role in columns:
            raise InputError(f"--column {pair!r}: write ROLE=NAME, once for each role.")
        columns[role] = name
    return {"columns": columns, "sheet": args.sheet}


def add_workers(parser: argparse.ArgumentParser) -> None:
    """Add ``--jobs`` and ``--scheduler``, for `clinbayes.core.parallel.spread`."""
    parser.add_argument("--jobs", type=int, default=1, help="processes to use; -1 for one per core (default: 1)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the work over a Dask cluster")


def finish(parser: argparse.ArgumentParser, analyse: Callable[..., Any]) -> None:
    """Add the options of every command, and set ``analyse(args, **options)`` to make its Report."""
    parser.set_defaults(analyse=analyse)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print unrounded results as JSON")
    add("--report", metavar="FILE.html", help="write a self-contained report with figures")
    add("--figures", metavar="FOLDER", help="write each figure to its own file")
    add("--figure-format", choices=("png", "svg", "pdf"), default="png", help="default: png")
    add("--draws", metavar="FILE.nc", help="write posterior draws as netCDF")
    add("--level", type=number, default=0.95, help="of intervals (default: 0.95)")
    add("--interval", choices=("eti", "hdi"), default="eti", help="equal-tailed (default) or shortest")
    add("--seed", type=int, default=1, help="default: 1")
