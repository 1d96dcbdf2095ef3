"""Estimate a prevalence from a survey with an imperfect test.

Sensitivity and specificity are each a fraction (0.95), validation counts (103/122) or a prior ('beta(9, 2)').

Example:
  clinbayes prevalence 50/3330 --sensitivity 103/122 --specificity 399/401
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import finish, number
from clinbayes.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("counts", metavar="POSITIVE/TESTED")
    add("--sensitivity", action="append", required=True, help="the share of true cases that test positive")
    add("--specificity", action="append", required=True, help="the share of non-cases that test negative")
    add("--prior", action="append", default=[], help="on the prevalence (default: 'beta(1, 1)'); repeats")
    add("--threshold", type=number, action="append", default=[], help="give probabilities either side; repeats")
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    if args.sensitivity[1:] or args.specificity[1:]:
        raise InputError(
            "Give one sensitivity and one specificity. Add up validation studies that are alike; for ones that "
            "differ, start from the hierarchical model of the diagnostic_tests case study."
        )
    test = {"sensitivity": args.sensitivity[0], "specificity": args.specificity[0]}
    return clinbayes.prevalence(args.counts, **test, prior=args.prior, threshold=args.threshold, **options)
