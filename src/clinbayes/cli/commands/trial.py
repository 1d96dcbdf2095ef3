"""Analyse a two-arm trial, from counts or a published ratio, under a panel of priors.

Examples:
  clinbayes trial --treatment 44/124 --control 57/125 --expected 0.67
  clinbayes trial --ratio 0.76 --ci 0.55 1.04 --measure hr --control-risk 0.46
"""

import argparse
from typing import Any

import clinbayes
from clinbayes.cli.arguments import finish, number, numbers
from clinbayes.core.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("counts").add_argument
    add("--treatment", action="append", default=[], metavar="EVENTS/TOTAL")
    add("--control", action="append", default=[], metavar="EVENTS/TOTAL")
    add = parser.add_argument_group("or a published ratio").add_argument
    add("--ratio", type=number, help="treatment against control")
    add("--ci", type=numbers, nargs="+", metavar="LIMIT", help="its lower and upper confidence limits")
    add("--ci-level", type=number, default=0.95, help="default: 0.95")
    add("--control-risk", type=number, help="gives the risk difference and the number needed to treat")
    add("--patients", type=int, help="the trial's size; gives priors' weights in patients")
    add = parser.add_argument_group("question").add_argument
    add("--measure", type=str.lower, choices=("rr", "or", "hr"), default="rr", help="the ratio (default: rr)")
    add("--outcome", type=str.lower, choices=("harmful", "desirable"), default="harmful", help="default: harmful")
    add("--prior", action="append", default=[], help="on the log ratio, as in 'normal(mean=0, sd=0.5)'; repeats")
    add("--expected", type=number, help="the ratio hoped for; adds optimistic and pessimistic priors")
    add("--threshold", type=number, action="append", default=[], help="a clinically important ratio; repeats")
    add("--certainty", type=number, default=0.95, help="the probability that counts as a conclusion (default: 0.95)")
    add("--margin", type=number, help="test whether the ratio is outside this and its inverse, as in 1.1")
    add(
        "--loss", type=number, nargs=2, metavar=("ADOPT", "REJECT"), help="the cost of each when it is the wrong choice"
    )
    finish(parser, _analyse)


def _analyse(args: argparse.Namespace, **options: Any) -> Any:
    if len(args.treatment) > 1 or len(args.control) > 1:
        raise InputError("Give --treatment and --control once each. With more arms, compare one pair at a time.")
    return clinbayes.trial(
        next(iter(args.treatment), None),
        next(iter(args.control), None),
        ratio=args.ratio,
        ci=args.ci and [limit for part in args.ci for limit in part],
        ci_level=args.ci_level,
        control_risk=args.control_risk,
        patients=args.patients,
        measure=args.measure,
        outcome=args.outcome,
        prior=args.prior,
        expected=args.expected,
        threshold=args.threshold,
        certainty=args.certainty,
        margin=args.margin,
        loss=args.loss,
        **options,
    )
