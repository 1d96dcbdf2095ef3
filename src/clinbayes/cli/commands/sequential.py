"""Find the type I error, power and expected size of a two-arm design with interim looks.

An effect is the odds ratio of a binary event, the odds ratio of a better ordinal level, or a vaccine's efficacy.

Examples:
  clinbayes sequential --looks 200,400,600 --control 0.3 --treatment 0.2 --futility 0.1 --calibrate 0.025
  clinbayes sequential --outcome ordinal --looks 500,1000 --control 0.15,0.1,0.75 --odds-ratio 1.5 --adaptive
  clinbayes sequential --outcome cases --looks 62,120,164 --margin 0.3 --efficacy 0.5,0.6
  clinbayes sequential --looks 60 --control 0.2 --treatment 0.5 --event desirable --control-prior 'beta(4, 16)'
"""

from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_workers, finish, number, numbers
from clinbayes.cli.parser import Parser


def configure(parser: Parser) -> None:
    add = parser.add_argument_group("design (a threshold is one probability, or one for each look)").add_argument
    add("--outcome", type=str.lower, choices=("binary", "ordinal", "cases"))
    add("--event", type=str.lower, choices=("harmful", "desirable"), help="if binary (default: harmful)")
    add("--looks", type=numbers, required=True, metavar="N,N,...", help="running totals of patients, or of cases")
    add("--superiority", type=numbers, metavar="P", help="stop if P(beating the margin) is over this")
    add("--futility", type=numbers, metavar="P", help="stop if P(an important effect) is under this")
    add("--harm", type=numbers, metavar="P", help="stop if P(worse than control) is over this")
    add("--futility-cases", type=numbers, metavar="N,N,...", help="stop at this many vaccine cases, look by look")
    add("--margin", type=number, metavar="EFFECT", help="the effect to beat (default: no effect)")
    add("--important", type=number, metavar="EFFECT", help="the least effect worth having (default: the margin)")
    add("--prior", help="a beta on each risk or on the share of cases; a normal on the ordinal log odds ratio")
    add("--treatment-prior", metavar="PRIOR", help="a beta or a mixture of betas on that arm's risk of a binary event")
    add("--control-prior", metavar="PRIOR", help="the same for the control arm, such as clinbayes borrow prints")
    add("--plausible", type=numbers, metavar="LOW,HIGH", help="control risks (default: the central 99%% of that prior)")
    add("--allocation", type=number, metavar="SHARE", help="of patients given treatment")
    add("--adaptive", action="store_true", help="after each look, allocate more to the arm that leads")
    add("--least-share", type=number, metavar="SHARE", help="of an arm under adaptive allocation (default: 0.2)")
    add("--calibrate", type=number, metavar="ALPHA", help="find the superiority threshold for this type I error")
    add = parser.add_argument_group("scenarios (each effect is tried with each control, as is the null)").add_argument
    add("--control", type=numbers, action="append", metavar="P,P,...", help="risks, or levels worst first; repeats")
    add("--treatment", type=numbers, action="extend", metavar="P,P,...", help="true risks on treatment")
    add("--odds-ratio", type=numbers, action="extend", metavar="OR,OR,...", help="true odds ratios")
    add("--efficacy", type=numbers, action="extend", metavar="E,E,...", help="true efficacies, as fractions")
    add("--trials", type=int, help="to simulate in each (default: 10000, or none where the answer is exact)")
    add_workers(parser)
    finish(parser, "sequential", _run)


def _run(**given: Any) -> Any:
    if "control" in given and given.get("outcome") != "ordinal":
        given["control"] = [risk for risks in given["control"] for risk in risks]
    return clinbayes.sequential(**given)
