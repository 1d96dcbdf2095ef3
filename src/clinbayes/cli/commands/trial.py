"""Analyse a two-arm trial, from counts or a published ratio, under a panel of priors.

Examples:
  clinbayes trial --treatment 44/124 --control 57/125 --expected 0.67
  clinbayes trial --ratio 0.76 --ci 0.55 1.04 --measure hr --control-risk 0.46
  clinbayes trial --treatment 14/24 --control 1/6 --outcome desirable --control-prior '0.8*beta(9, 27) + 0.2*beta(1, 1)'
"""

from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_cross_check, finish, number, numbers
from clinbayes.cli.parser import Parser


def configure(parser: Parser) -> None:
    add = parser.add_argument_group("counts").add_argument
    add("--treatment", metavar="EVENTS/TOTAL")
    add("--control", metavar="EVENTS/TOTAL")
    add = parser.add_argument_group("or a published ratio").add_argument
    add("--ratio", type=number, help="treatment against control")
    add("--ci", type=numbers, nargs="+", metavar="LIMIT", help="its lower and upper confidence limits")
    add("--ci-level", type=number, help="the level of those limits, if not 0.95")
    add("--control-risk", type=number, help="gives the risk difference and the number needed to treat")
    add("--patients", type=int, help="the trial's size; gives priors' weights in patients")
    add = parser.add_argument_group("question").add_argument
    add("--measure", type=str.lower, choices=("rr", "or", "hr"), help="the ratio")
    add("--outcome", type=str.lower, choices=("harmful", "desirable"))
    add("--prior", action="append", help="on the log ratio, as in 'normal(mean=0, sd=0.5)'; repeats")
    add("--treatment-prior", metavar="PRIOR", help="instead of that: a beta or a mixture of betas on this arm's risk")
    add("--control-prior", metavar="PRIOR", help="the same for the control arm, such as clinbayes borrow prints")
    add("--expected", type=number, help="the ratio hoped for; adds optimistic and pessimistic priors")
    add("--threshold", type=number, action="append", help="a clinically important ratio; repeats")
    add("--certainty", type=number, help="the probability that counts as a conclusion")
    add("--margin", type=number, help="test whether the ratio is outside this and its inverse, as in 1.1")
    add(
        "--loss", type=number, nargs=2, metavar=("ADOPT", "REJECT"), help="the cost of each when it is the wrong choice"
    )
    add("--bayes-factors", action="store_true", help="show them even under the default prior")
    add_cross_check(parser)
    finish(parser, "trial", _run)


def _run(**given: Any) -> Any:
    if "ci" in given:
        given["ci"] = [limit for part in given["ci"] for limit in part]
    return clinbayes.trial(**given)
