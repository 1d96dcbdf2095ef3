"""Find a dose by the continual reassessment method.

Examples:
  clinbayes crm next --skeleton 0.05,0.12,0.25,0.4 --target 0.25 --outcomes '1NNN 2NTN'
  clinbayes crm pathways --skeleton 0.05,0.12,0.25,0.4 --target 0.25 --cohorts 2
  clinbayes crm skeleton --target 0.25 --levels 5 --prior-mtd 3
  clinbayes crm simulate --skeleton 0.05,0.12,0.25 --target 0.25 --patients 24 --truth 0.1,0.2,0.4
"""

import argparse
from dataclasses import fields
from typing import Any

import clinbayes
from clinbayes.cli.arguments import add_file, add_workers, file_options, finish, number, numbers
from clinbayes.core.errors import InputError

_OUTCOMES = ("toxicity", "efficacy")


def configure(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="TASK")

    def task(name: str, about: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=about, description=about)

    sub = task("next", "The next dose, and why.")
    _add_history(sub)
    _add_design(sub)
    finish(sub, _next)

    sub = task("pathways", "The dose that follows every outcome of the next few cohorts.")
    _add_history(sub)
    sub.add_argument("--cohorts", type=int, default=2, help="how many to look ahead (default: 2)")
    _add_design(sub)
    finish(sub, _pathways)

    sub = task("skeleton", "A skeleton, calibrated by an indifference interval.")
    add = sub.add_argument
    add("--target", type=number, required=True, help="the probability sought, as in 0.25")
    add("--levels", type=int, required=True, help="the number of doses")
    add("--prior-mtd", type=int, required=True, metavar="LEVEL", help="the dose expected to be on target, from 1")
    add("--halfwidth", type=number, default=0.05, help="of the indifference interval (default: 0.05)")
    add("--model", type=str.lower, choices=("power", "logistic"), default="power", help="default: power")
    add("--intercept", type=number, help="of the logistic model (default: 3)")
    add("--outcome", type=str.lower, choices=_OUTCOMES, default="toxicity", help="default: toxicity")
    finish(sub, _skeleton)

    sub = task("simulate", "Operating characteristics, exact where possible, beside 3+3 and BOIN.")
    add = sub.add_argument
    add("--truth", type=numbers, action="append", required=True, metavar="P,P,...", help="a true curve; repeats")
    add("--trials", type=int, help="simulate this many trials instead of computing exactly")
    add("--no-compare", dest="compare", action="store_false", help="leave out 3+3 and BOIN")
    add_workers(sub)
    _add_design(sub)
    finish(sub, _simulate)


def _add_history(parser: argparse.ArgumentParser) -> None:
    add_file(parser, "level or dose, toxicity or efficacy, cohort, followup, patient", nargs="?")
    about = "instead of a patient file, as in '1NNN 2NTN': a level, then T (toxicity), E (efficacy) or N (neither)"
    parser.add_argument("--outcomes", action="append", default=[], help=about)
    parser.add_argument("--window", type=number, help="the length of a full follow-up, for time-to-event weights")


def _add_design(parser: argparse.ArgumentParser) -> None:
    """Each option is a field of `Design`, which holds the defaults."""
    add = parser.add_argument_group("model", argument_default=argparse.SUPPRESS).add_argument
    add("--target", type=number, required=True, help="the probability sought, as in 0.25")
    add("--skeleton", type=numbers, metavar="P,P,...", help="the prior guess at each dose")
    add("--outcome", type=str.lower, choices=_OUTCOMES, help="what the target is of (default: toxicity)")
    add("--model", type=str.lower, choices=("power", "logistic", "logistic2"), help="default: power")
    add("--estimate", type=str.lower, choices=("plugin", "mean"), help="default: plugin, but mean for logistic2")
    add("--log-slope-prior", metavar="PRIOR", help="default: 'normal(mean=0, variance=1.34)'")
    add("--slope-prior", metavar="PRIOR", help="instead, as in 'exponential(rate=1)'")
    add("--intercept", type=number, help="of the logistic model (default: 3)")
    add("--doses", type=numbers, metavar="X,X,...", help="the doses' amounts; logistic2 needs them")
    add("--reference-dose", type=number, metavar="X", help="the amount at which logistic2 has its intercept")
    add("--intercept-prior", metavar="PRIOR", help="of logistic2 (default: normal, mean logit(target), sd 2)")
    add("--correlation", type=number, help="of logistic2's intercept and log slope (default: 0)")
    add = parser.add_argument_group("rules", argument_default=argparse.SUPPRESS).add_argument
    add("--start", type=int, metavar="LEVEL", help="the first dose, counted from 1 (default: 1)")
    add("--cohort", type=int, metavar="N", help="patients in each cohort to come (default: 3)")
    add("--patients", type=int, metavar="N", help="stop at this sample size")
    add("--enough-at-dose", type=int, metavar="N", help="stop when the chosen dose has this many patients")
    add("--precision", type=numbers, metavar="LOW,HIGH", help="stop when the chosen dose is probably in this range")
    add("--precision-certainty", type=number, metavar="P", help="how probably (default: 0.8)")
    add("--overdose", type=number, metavar="P", help="the highest probability of overdose allowed, as in 0.25")
    add("--overdose-limit", type=number, metavar="P", help="the toxicity that is an overdose (default: the target)")
    add("--stop-certainty", type=number, metavar="P", help="how sure the safety stop must be (default: 0.9)")
    add("--stop-limit", type=number, metavar="P", help="the safety stop's limit (default: the target)")
    add("--no-safety-stop", dest="safety_stop", action="store_false", help="never stop because no dose will do")
    add("--allow-skipping", dest="no_skipping", action="store_false", help="rise by more than one level")
    add("--no-coherence", dest="coherent", action="store_false", help="rise even straight after toxicity")


def _design(args: argparse.Namespace) -> Any:
    design = clinbayes.crm.Design
    return design(**{field.name: getattr(args, field.name) for field in fields(design) if field.name in args})


def _history(args: argparse.Namespace) -> dict[str, Any]:
    if args.file and args.outcomes:
        raise InputError(f"Give the file {str(args.file)!r} or --outcomes, not both. Put quotes around the outcomes.")
    return {"outcomes": args.file or " ".join(args.outcomes), "window": args.window, **file_options(args)}


def _next(args: argparse.Namespace, **options: Any) -> Any:
    return clinbayes.crm_next(_design(args), **_history(args), **options)


def _pathways(args: argparse.Namespace, **options: Any) -> Any:
    return clinbayes.crm_pathways(_design(args), cohorts=args.cohorts, **_history(args), **options)


def _skeleton(args: argparse.Namespace, **options: Any) -> Any:
    names = ("target", "levels", "prior_mtd", "halfwidth", "model", "intercept", "outcome")
    return clinbayes.crm_skeleton(**{name: getattr(args, name) for name in names}, **options)


def _simulate(args: argparse.Namespace, **options: Any) -> Any:
    names = ("trials", "compare", "jobs", "scheduler")
    return clinbayes.crm_simulate(_design(args), args.truth, **{name: getattr(args, name) for name in names}, **options)
