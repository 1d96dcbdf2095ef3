"""Find the probability of disease after one or more test results.

Each input is a fraction (0.95), counts (103/122) or a prior ('beta(9, 2)').

Examples:
  clinbayes diagnose --sensitivity 0.95 --specificity 0.95 --pretest 0.01
  clinbayes diagnose --sensitivity 103/122 --specificity 399/401 --pretest 0.3 --results negative,negative
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import finish


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--sensitivity", required=True, help="the share of people with the disease who test positive")
    add("--specificity", required=True, help="the share of people without it who test negative")
    add("--pretest", "--prevalence", required=True, help="the probability of disease before testing")
    add("--results", "--result", action="append", help="in order, as in positive,negative (default: positive)")
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    inputs = {name: getattr(args, name) for name in ("sensitivity", "specificity", "pretest")}
    # argparse swallows a bare --, which here is two negative results.
    results = ["--" if result == [] else result for result in args.results or ["positive"]]
    return clinbayes.diagnose(**inputs, results=results, **options)
