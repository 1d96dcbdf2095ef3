"""Compare event rates between hospitals, wards or sites, with a hierarchical model.

Examples:
  clinbayes rates hospitals.csv --benchmark 0.1
  clinbayes rates wards.csv --column exposure=bed_days --per 1000 --covariate specialty
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_file, file_options, finish, number


def configure(parser: argparse.ArgumentParser) -> None:
    add_file(parser, "unit, events, and total or exposure")
    add = parser.add_argument
    add("--covariate", action="append", default=[], metavar="COLUMN", help="a column to adjust for; repeats")
    add("--benchmark", type=number, help="the rate to compare units with: 0.1 for 10%% (default: the typical rate)")
    add("--per", type=number, help="give rates, and read the benchmark, per this much exposure")
    add = parser.add_argument_group("priors, on the scale of log odds or log rates").add_argument
    add("--mu-prior", metavar="PRIOR", help="the units' mean (default: normal about the pooled rate, sd 2.5)")
    add("--sigma-prior", metavar="PRIOR", help="their sd (default: 'halfnormal(scale=1)')")
    add("--coefficient-prior", metavar="PRIOR", help="per category or sd (default: 'normal(mean=0, sd=1.5)')")
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    return clinbayes.rates(
        args.file,
        covariates=args.covariate,
        benchmark=args.benchmark,
        per=args.per,
        mu_prior=args.mu_prior,
        sigma_prior=args.sigma_prior,
        coefficient_prior=args.coefficient_prior,
        **file_options(args),
        **options,
    )
