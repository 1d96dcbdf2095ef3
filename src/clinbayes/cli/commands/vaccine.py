"""Estimate vaccine efficacy from cases and person-time, overall and in subgroups.

Examples:
  clinbayes vaccine --vaccine 8/2.214 --control 162/2.222 --prior 'beta(0.700102, 1)'
  clinbayes vaccine --subgroups subgroups.csv
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_file, file_options, finish, number


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--vaccine", metavar="CASES/TIME", help="person-time in any unit, the same in both arms")
    add("--control", metavar="CASES/TIME")
    add("--prior", action="append", default=[], help="a beta on the vaccine arm's share of cases; repeats")
    add("--threshold", type=number, action="append", default=[], help="an efficacy, as a fraction; repeats")
    add_file(parser, "subgroup, factor, vaccine_cases, vaccine_time, control_cases, control_time", "--subgroups")
    add("--tau-prior", default="halfnormal(scale=0.5)", help="on the sd between subgroups (default: %(default)s)")
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    given = {name: getattr(args, name) for name in ("vaccine", "control", "prior", "threshold", "tau_prior")}
    return clinbayes.vaccine(**given, subgroups=args.subgroups, **file_options(args), **options)
