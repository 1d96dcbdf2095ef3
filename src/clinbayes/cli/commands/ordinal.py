"""Compare arms on an ordered outcome, by the cumulative odds ratio.

Give the levels from worst to best, so that an odds ratio above 1 is a benefit.

Examples:
  clinbayes ordinal --counts usual=30,20,50 --counts drug=18,17,65 --levels dead,ventilated,recovered --control usual
  clinbayes ordinal patients.csv --levels 6..0 --control placebo --covariate age --covariate site
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_file, file_options, finish, number
from clinbayes.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_file(parser, "arm, level, count", nargs="?")
    add("--counts", action="append", default=[], metavar="ARM=N,N,...", help="instead of a file; once for each arm")
    add("--levels", required=True, metavar="WORST,...,BEST", help="6..0 stands for a run of whole numbers")
    add("--control", required=True, metavar="ARM")
    add("--covariate", action="append", default=[], metavar="COLUMN", help="adjust for this; repeats")
    add("--prior", action="append", default=[], help="on the log odds ratio (default: 'normal(mean=0, sd=2)'); repeats")
    add("--threshold", type=number, action="append", default=[], help="a clinically important odds ratio; repeats")
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    if bool(args.file) == bool(args.counts):
        raise InputError("Give either a file or --counts for each arm, as in --counts placebo=30,20,50.")
    counts = {}
    for text in args.counts:
        arm, _, row = (part.strip() for part in text.rpartition("="))
        if not arm or arm in counts or not all(cell.strip().isdecimal() for cell in row.split(",")):
            raise InputError(f"--counts {text!r}: write ARM=N,N,... in whole numbers of patients, once for each arm.")
        counts[arm] = [float(cell) for cell in row.split(",")]
    given = {name: getattr(args, name) for name in ("levels", "control", "prior", "threshold")}
    return clinbayes.ordinal(counts or args.file, covariates=args.covariate, **given, **file_options(args), **options)
