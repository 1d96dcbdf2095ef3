"""The files that a command was asked to write."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from clinbayes.core.errors import InputError
from clinbayes.reports import render

if TYPE_CHECKING:
    from clinbayes.reports.report import Report


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse, before computing, a path that cannot be written or that would replace someone's data."""
    inputs = [value for value in vars(args).values() if isinstance(value, Path) and value.is_file()]
    for option, suffixes in (("report", (".html", ".htm")), ("draws", (".nc",))):
        if (name := getattr(args, option)) is None:
            continue
        path = Path(name)
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise InputError(f"--{option} {name!r} is the input file. Choose another name.")
        if path.suffix.lower() not in suffixes:
            raise InputError(f"--{option} {name!r}: the name must end in {suffixes[0]}.")
        render.require_writable(path)
    if args.figures is not None:
        folder = Path(args.figures)
        render.require_writable(folder / f"figure.{args.figure_format}" if folder.exists() else folder)


def write_outputs(report: "Report", args: argparse.Namespace) -> None:
    """Write the draws, the report and the figures."""
    if args.draws:
        report.save_draws(args.draws)
    if args.report:
        report.save_html(args.report)
    if args.figures:
        Path(args.figures).mkdir(exist_ok=True)
        for name in report.figures:
            report.save_figure(name, Path(args.figures, f"{name}.{args.figure_format}"))
