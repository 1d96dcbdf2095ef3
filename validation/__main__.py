"""Calibrate every analysis and, with --write, generate the validation page from real runs."""

import argparse
import math
import pkgutil
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import case_studies
from clinbayes.cli.arguments import add_workers
from clinbayes.core.parallel import spread
from clinbayes.reports.render.cells import cell
from validation.calibration import FALSE_ALARM, calibrate, kept, modules, wrong_likelihood, wrong_prior


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(str(text).replace("|", "\\|") for text in line) + " |" for line in lines)


def calibration_table(results):
    rows = []
    for r in results:
        tests = [f"{r.covered / r.ranks.size:.1%}", f"{r.p_coverage:.2g}", f"{r.p_uniform:.2g}"]
        rows.append([r.scenario, r.quantity, r.ranks.size, *tests, "pass" if r.ok else "**fail**"])
    return table(["Scenario", "Quantity", "Data sets", "95% coverage", "Its p", "Uniform ranks, p", "Result"], rows)


def checks_table(checks):
    rows = [
        [
            c.name,
            cell(c.expected, 5),
            cell(c.observed, 5),
            cell(c.tolerance, 2),
            c.status,
            f"{c.source} {c.note}".strip(),
        ]
        for c in checks
    ]
    return table(["Number", "Expected", "Ours", "Tolerance", "Result", "Source"], rows)


def published(name):
    return [check for check in import_module(f"case_studies.{name}").run().checks if check.published]


def main():
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument("only", nargs="*", help="modules of validation/scenarios to run (default: all)")
    parser.add_argument("--slice", type=float, default=1, help="the share of each scenario's data sets to run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--write", type=Path, metavar="FILE.md", help="also run the case studies and peers")
    parser.add_argument("--resume", metavar="FOLDER", help="keep finished parts here, and reuse them")
    add_workers(parser)
    parser.set_defaults(jobs=1)
    args = parser.parse_args()
    workers = {"jobs": args.jobs, "scheduler": args.scheduler}

    results = []
    for name, module in modules("scenarios").items():
        for scenario, datasets in module.SCENARIOS.items() if name in (args.only or [name]) else []:
            size = math.ceil(args.slice * datasets)
            job = partial(calibrate, scenario, size, args.seed, **workers)
            found = kept(args.resume, f"{scenario.__name__}-{size}-{args.seed}", job)
            print(calibration_table(found).split("\n", 2)[2], flush=True)
            results += found
    wrong = [r for scenario in (wrong_prior, wrong_likelihood) for r in calibrate(scenario, 500, args.seed, **workers)]
    good = all(r.ok for r in results) and not any(r.ok for r in wrong)
    print(
        f"{sum(r.ok for r in results)} of {len(results)} calibrated; {sum(not r.ok for r in wrong)} of 2 faults caught."
    )

    if args.write:
        studies, peers = [found.name for found in pkgutil.iter_modules(case_studies.__path__)], list(modules("peers"))
        printed = dict(zip(studies, spread(published, studies, **workers), strict=True))
        beside = {name: kept(args.resume, f"peer-{name}", modules("peers")[name].compare) for name in peers}
        good &= all(check.status != "fail" for checks in [*printed.values(), *beside.values()] for check in checks)
        parts = [
            "# Validation",
            f"`make calibrate` generates this page from real runs, with seed {args.seed}.",
            "## Calibration",
            "Each scenario in `validation/scenarios` draws the truth from the prior, simulates data (sparse and tiny "
            "sets among them), and fits through the public function. The posterior probability below the truth must be "
            f"uniform (Kolmogorov-Smirnov), and 95% intervals must cover it (binomial test). "
            f"A p under {FALSE_ALARM:g} fails. "
            "In the `importance` scenarios a fit that fails its own checks is not counted, since it gives no answer.",
            "A `coverage` scenario fixes the true effect instead, and uses the default priors with 50 or 500 patients. "
            "The design commands' scenarios check stated rates against simulated trials.",
            calibration_table(results),
            "The same tests must fail on a deliberately wrong prior and likelihood:",
            calibration_table(wrong),
            "## Against R",
            *(f"### {name}\n\n{checks_table(checks)}" for name, checks in beside.items()),
            "## Published numbers",
            f"The case studies check {sum(map(len, printed.values()))} printed numbers each time they run.",
            *(f"### {name}\n\n{checks_table(checks)}" for name, checks in printed.items() if checks),
        ]
        args.write.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
