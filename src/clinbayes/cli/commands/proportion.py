"""Estimate one proportion.

Example:
  clinbayes proportion 9/20 --prior 'beta(2, 2)' --threshold 0.5
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import finish, number


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("counts", metavar="EVENTS/TOTAL")
    add("--prior", action="append", default=[], help="as in 'beta(1, 1)' (the default) or jeffreys; repeats")
    add("--threshold", type=number, action="append", default=[], help="give probabilities either side; repeats")
    add("--null", type=number, help="a value to test by a Bayes factor")
    add("--margin", type=number, help="also test whether it is further than this from the null")
    add("--loss", type=number, nargs=2, metavar=("UNDER", "OVER"), help="costs of too low and too high an estimate")
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    return clinbayes.proportion(
        args.counts,
        prior=args.prior,
        threshold=args.threshold,
        null=args.null,
        margin=args.margin,
        loss=args.loss,
        **options,
    )
