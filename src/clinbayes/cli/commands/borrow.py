"""Derive a prior for a new trial's control arm from the control arms of earlier trials.

The file has a row for each earlier control arm: events and a total; events and an exposure; or a mean with its
standard error, or with its SD and total. The result is the meta-analytic-predictive prior, as a mixture. For a
binary outcome it goes into the --control-prior of 'clinbayes sequential' and 'clinbayes trial'.

Examples:
  clinbayes borrow placebo_arms.csv --report prior.html
  clinbayes borrow arms.csv --where arm=placebo --tau-prior 'halfnormal(scale=0.5)' --robust 0.5
"""

from clinbayes.cli.arguments import add_cross_check, add_file, finish, number
from clinbayes.cli.parser import Parser


def configure(parser: Parser) -> None:
    add_file(parser, "study, events, nonevents, total, exposure, mean, se, sd")
    add = parser.add_argument
    add("--kind", type=str.lower, choices=("binary", "continuous", "count"), help="if the columns allow several")
    add("--mu-prior", metavar="PRIOR", help="on the typical log odds, log rate or mean, as in 'normal(mean=0, sd=2)'")
    add("--tau-prior", metavar="PRIOR", help="on their SD between studies, as in 'halfnormal(scale=0.5)'")
    add("--robust", type=number, metavar="SHARE", help="the weight of a vague component; 0 for none")
    add("--unit-sd", type=number, metavar="SD", help="of one patient's continuous outcome (default: from the table)")
    add_cross_check(parser)
    finish(parser, "borrow")
