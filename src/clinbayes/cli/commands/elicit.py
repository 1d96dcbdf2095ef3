"""Fit a prior to judgements, and print it in the form that --prior takes.

Examples:
  clinbayes elicit --quartiles 0.25 0.30 0.35 --support proportion
  clinbayes elicit --range 0.5 1.1 --support ratio
  clinbayes elicit --bins 0 0.1 0.2 0.5 --chips 2 5 3 --support proportion
  clinbayes elicit --ask --support positive
"""

import argparse
import sys
from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_file, finish, number
from clinbayes.cli.parser import Pairs, Parser
from clinbayes.core.errors import InputError

_QUESTIONS = (
    "Give a value that the quantity is as likely to be above as below: ",
    "Suppose that it is below {0:g}. Give a value that it is then as likely to be above as below: ",
    "Suppose instead that it is above {0:g}. Give a value that it is then as likely to be above as below: ",
)


def configure(parser: Parser) -> None:
    group = parser.add_argument_group("one kind of judgement")
    add = group.add_argument
    add("--quartiles", type=number, nargs=3, metavar=("Q1", "MEDIAN", "Q3"))
    add(
        "--quantile",
        dest="quantiles",
        type=_quantile,
        action=Pairs,
        metavar="PROBABILITY=VALUE",
        help="as in 0.05=1.2; repeats",
    )
    add("--mean", type=number)
    add("--sd", type=number)
    add("--range", type=number, nargs=2, metavar=("LOW", "HIGH"), help="holds --mass, with equal tails")
    add("--mass", type=number)
    add("--values", type=number, nargs="+", metavar="X", help="published values, for maximum likelihood")
    add("--bins", type=number, nargs="+", metavar="EDGE", help="the edges of a histogram's bins")
    add("--chips", type=number, nargs="+", metavar="N", help="the chips in each bin")
    add("--ask", action="store_true", help="ask for the quartiles, by bisection")
    add_file(group, "expert, q1, median, q3, probability, value, weight", "--experts")
    add = parser.add_argument_group("the prior").add_argument
    add("--support", help="real, positive, proportion, ratio, or limits such as 0,100")
    add("--family", type=str.lower, help="normal, studentt, cauchy, gamma, lognormal or beta; default: the best")
    add("--downweight", type=number, metavar="SHARE", help="keep this share of its information")
    add("--robust", type=number, metavar="WEIGHT", help="mix in a vague prior with this weight, such as 0.2")
    finish(parser, "elicit", _run)


def _quantile(text: str) -> tuple[float, float]:
    if text.count("=") != 1:
        raise argparse.ArgumentTypeError(f"write PROBABILITY=VALUE, as in 0.05=1.2, not {text!r}")
    probability, value = map(number, text.split("="))
    return probability, value


def _ask() -> list[float]:
    """The median first, then the median of each half. A slip is explained, and the question repeated."""
    answers: list[float] = []
    while len(answers) < 3:
        print(_QUESTIONS[len(answers)].format(*answers), end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            raise InputError("The input ended before all three questions were answered.")
        try:
            value = number(line.strip())
        except argparse.ArgumentTypeError as error:
            print(f"{error}.", file=sys.stderr)
            continue
        if answers and (value >= answers[0] if len(answers) == 1 else value <= answers[0]):
            print(f"It must be {'below' if len(answers) == 1 else 'above'} {answers[0]:g}.", file=sys.stderr)
        else:
            answers.append(value)
    print(f"The quartiles are {' '.join(f'{value:g}' for value in sorted(answers))}.", file=sys.stderr)
    return sorted(answers)


def _run(ask: bool = False, **given: Any) -> Any:
    if ask and "quartiles" in given:
        raise InputError("Give --ask or --quartiles, not both.")
    if ask:
        given["quartiles"] = _ask()
    return clinbayes.elicit(**given)
