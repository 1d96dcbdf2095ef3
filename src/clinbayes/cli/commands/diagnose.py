"""Find the probability of disease after one or more test results.

Each input is a fraction (0.95), counts (103/122) or a prior ('beta(9, 2)').

Examples:
  clinbayes diagnose --sensitivity 0.95 --specificity 0.95 --pretest 0.01
  clinbayes diagnose --sensitivity 103/122 --specificity 399/401 --pretest 0.3 --results negative,negative
"""

from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_cross_check, finish
from clinbayes.cli.parser import Parser


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("--sensitivity", required=True, help="the share of people with the disease who test positive")
    add("--specificity", required=True, help="the share of people without it who test negative")
    add("--pretest", "--prevalence", required=True, help="the probability of disease before testing")
    add("--results", "--result", action="append", help="in order, as in positive,negative")
    add_cross_check(parser)
    finish(parser, "diagnose", _run)


def _run(**given: Any) -> Any:
    if "results" in given:  # argparse swallows a bare --, which here is two negative results
        given["results"] = ["--" if result == [] else result for result in given["results"]]
    return clinbayes.diagnose(**given)
