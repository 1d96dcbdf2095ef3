"""The arguments that commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import clinbayes
from clinbayes.cli.parser import Pairs, Parser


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


def add_file(parser: argparse._ActionsContainer, roles: str, flag: str = "data", **keywords: Any) -> None:
    """Add a table to read, and the options that say how."""
    add = parser.add_argument
    add(flag, type=_path, metavar="FILE", help="CSV, TSV, XLSX, SAS, Stata or SPSS; - for standard input", **keywords)
    if roles:
        about = f"which column is which; roles: {roles}"
        add("--column", dest="columns", type=_role_and_name, action=Pairs, metavar="ROLE=NAME", help=about)
    add("--sheet", help="the sheet of a workbook")
    about = "use only those rows; also COLUMN!=VALUE, and 'COLUMN=*' to confirm them all; repeats"
    add("--where", action="append", metavar="COLUMN=VALUE", help=about)
    add("--missing", action="append", metavar="TEXT", help="a code for missing values, such as -99; repeats")
    add("--zero", action="append", metavar="TEXT", help="a code for no events, such as a dash; repeats")
    about = "a name for a column, or with COLUMN:VALUE for a value; other options use the new names; repeats"
    add("--rename", type=_old_and_new, action=Pairs, metavar="COLUMN=NAME", help=about)
    add("--encoding", metavar="NAME", help="a text file's encoding if it is not UTF-8, such as cp1252")


def _path(text: str) -> Path | str:
    """Argparse also passes its mark for an absent argument through here."""
    return text if text is argparse.SUPPRESS else Path(text)


def _role_and_name(text: str) -> tuple[str, str]:
    role, _, name = (part.strip() for part in text.partition("="))
    if not name:
        raise argparse.ArgumentTypeError(f"write ROLE=NAME, once for each role, not {text!r}")
    return role, name


def _old_and_new(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise argparse.ArgumentTypeError(f"write COLUMN=NAME or COLUMN:VALUE=NAME, not {text!r}")
    return old, new


def add_regression(parser: argparse._ActionsContainer) -> None:
    """Add the columns that a regression of a trial's patients adjusts for, or splits by."""
    add = parser.add_argument
    about = "adjust for it; also a term such as 'log(dose)', 'age*sex' or 'bs(age, df=4)'; repeats"
    add("--covariate", dest="covariates", action="append", metavar="COLUMN", help=about)
    add("--centre", metavar="COLUMN", help="centres, as random effects")
    about = "estimate the effect at each level; also a cut such as 'age>65'; repeats"
    add("--subgroup", dest="subgroups", action="append", metavar="COLUMN", help=about)
    add("--describe", action="append", metavar="COLUMN", help="add it to the baseline table; repeats")


def add_workers(parser: argparse.ArgumentParser) -> None:
    """Add ``--jobs`` and ``--scheduler``, for `clinbayes.core.parallel.spread`."""
    parser.add_argument("--jobs", type=int, help="processes to use; -1 for one per core")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the work over a Dask cluster")


def add_cross_check(parser: argparse.ArgumentParser) -> None:
    """Add ``--cross-check``, for a command that has a PyMC model."""
    parser.add_argument("--cross-check", action="store_true", help="also fit the PyMC model with a general engine")


def finish(parser: Parser, function: str | None = None, run: Callable[..., Any] | None = None, also: str = "") -> None:
    """Add the options of every command, and say what makes its Report.

    The options that were given become keywords of the ``function`` of `clinbayes` with this name, or of ``run`` if
    they need rearranging first. The help takes its defaults from ``function``, and from the class named by ``also``.
    """
    parser.set_defaults(run=run or (lambda **keywords: getattr(clinbayes, str(function))(**keywords)))
    parser.defaults_from = tuple(filter(None, ("Settings", function, also)))
    add = parser.add_argument_group("names, for the report").add_argument
    add("--title", metavar="TEXT")
    add("--treatment-name", metavar="TEXT")
    add("--control-name", metavar="TEXT")
    add("--outcome-name", metavar="TEXT", help="as in a sentence: 'death by day 60'")
    add("--units", metavar="TEXT", help="of the outcome, such as mmHg; for a time to an event, of time")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print unrounded results as JSON")
    add("--report", metavar="FILE", help="write the whole report with its figures, as FILE.html or FILE.docx")
    add("--no-code", dest="code", action="store_false", help="leave out its appendix of equations, code and checks")
    add("--tables", metavar="FILE.xlsx|FOLDER", help="write the tables as one workbook, or as CSV files in a folder")
    add("--figures", metavar="FOLDER", help="write each figure to its own file")
    add("--figure-format", choices=("png", "tiff", "svg", "pdf"), help="default: png")
    add("--figure-size", metavar="SIZE", help="a width, or a width and a height, such as 85mm or 7x5in")
    add("--dpi", type=number, help="the figures' dots per inch; default: 200, or 300 for TIFF")
    add("--draws", metavar="FILE.nc", help="write posterior draws as netCDF")
    add("--level", type=number, help="of intervals")
    add("--interval", choices=("eti", "hdi"), help="equal-tailed or shortest")
    add("--seed", type=int)
