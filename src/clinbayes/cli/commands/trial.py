"""Analyse a randomised trial, from a file of patients or from counts, means or a published ratio.

Examples:
  clinbayes trial patients.csv --arm arm --control placebo --endpoint died --kind binary --covariate age
  clinbayes trial patients.csv --arm arm --control placebo --endpoint status --kind survival --time days --horizon 365
  clinbayes trial --treatment 44/124 --control 57/125 --expected 0.67
  clinbayes trial --treatment 23/187 --control 7/191 --measure rd --noninferiority 0.05
  clinbayes trial --means 55 75 --sds 47 64 --sizes 155 156
  clinbayes trial --ratio 0.76 --ci 0.55 1.04 --measure hr --control-risk 0.46
"""

from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_cross_check, add_file, add_regression, finish, number, numbers
from clinbayes.cli.parser import Parser


def configure(parser: Parser) -> None:
    _add_patients(parser)
    _add_summaries(parser)
    add = parser.add_argument_group("question").add_argument
    about = "what thresholds and margins are on (default: rr for a binary outcome)"
    add("--measure", type=str.lower, choices=("rr", "or", "rd", "hr", "irr", "md"), help=about)
    add("--outcome", type=str.lower, choices=("harmful", "desirable"), help="whether an event or a higher value is bad")
    add("--prior", action="append", help="on the log ratio or mean difference, as in 'normal(0, sd=1)'; repeats")
    add("--treatment-prior", metavar="PRIOR", help="instead of that: a beta or a mixture of betas on this arm's risk")
    add("--control-prior", metavar="PRIOR", help="the same for the control arm, such as clinbayes borrow prints")
    add("--expected", type=number, help="the effect hoped for; adds optimistic and pessimistic priors")
    add("--threshold", type=number, action="append", help="a clinically important effect; repeats")
    add("--certainty", type=number, help="the probability that counts as a conclusion")
    add("--noninferiority", type=number, metavar="MARGIN", help="the largest acceptable loss, as in 0.05 or 1.25")
    add("--equivalence", type=number, metavar="MARGIN", help="effects within it count as none, as in 1.1 for a ratio")
    add(
        "--loss", type=number, nargs=2, metavar=("ADOPT", "REJECT"), help="the cost of each when it is the wrong choice"
    )
    add("--bayes-factors", action="store_true", help="show them even under the default prior (two arms only)")
    add_cross_check(parser)
    finish(parser, "trial", _run)


def _add_patients(parser: Parser) -> None:
    group = parser.add_argument_group("a file of patients")
    add = group.add_argument
    add_file(group, "", nargs="?")
    add("--kind", type=str.lower, choices=("binary", "continuous", "count", "survival", "repeated"))
    add("--arm", metavar="COLUMN")
    add("--control", metavar="LEVEL", help="the control arm's name; with counts, its EVENTS/TOTAL")
    add("--endpoint", action="append", metavar="COLUMN", help="the outcome, or status; repeats for a column a visit")
    add("--event", action="append", metavar="VALUE", help="the endpoint's value that is the event; repeats")
    add("--time", metavar="COLUMN", help="survival: the follow-up time")
    add("--horizon", type=number, metavar="TIME", help="survival: compare survival up to this time")
    about = "survival: each level has its own baseline hazard; repeats"
    add("--stratum", "--strata", dest="strata", action="append", metavar="COLUMN", help=about)
    add("--exposure", metavar="COLUMN", help="counts: each patient's time at risk")
    add("--subject", metavar="COLUMN", help="the patient, where each has several rows")
    add("--visit", metavar="COLUMN", help="repeated measures: the visit")
    add("--baseline", metavar="COLUMN", help="the outcome before treatment")
    add_regression(group)


def _add_summaries(parser: Parser) -> None:
    add = parser.add_argument_group("or summaries: counts, means or a published ratio").add_argument
    add("--treatment", metavar="EVENTS/TOTAL", help="with --control EVENTS/TOTAL")
    pair: dict[str, Any] = {"nargs": 2, "metavar": ("TREATMENT", "CONTROL")}
    add("--means", type=number, **pair)
    add("--sds", type=number, **pair)
    add("--sizes", type=int, **pair)
    add("--ratio", type=number, help="treatment against control")
    add("--ci", type=numbers, nargs="+", metavar="LIMIT", help="its lower and upper confidence limits")
    add("--ci-level", type=number, help="the level of those limits, if not 0.95")
    add("--control-risk", type=number, help="gives the risk difference and the number needed to treat")
    add("--patients", type=int, help="the trial's size; gives priors' weights in patients")


def _run(**given: Any) -> Any:
    if "ci" in given:
        given["ci"] = [limit for part in given["ci"] for limit in part]
    return clinbayes.trial(**given)
