"""Arguments and exit statuses, and no statistics.

Each module in `commands` is one command. Its docstring is the help, and ``configure(parser)`` adds its
arguments and calls `finish` with the function that makes the Report.
"""

import argparse
import gc
import os
import pkgutil
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import clinbayes
from clinbayes.cli import commands
from clinbayes.cli.arguments import Parser, finish
from clinbayes.cli.outputs import check_outputs, write_outputs
from clinbayes.core.errors import InputError
from clinbayes.core.text import printable

if TYPE_CHECKING:
    from clinbayes.reports.report import Report


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status: 0 done, 1 a check failed, 2 bad input."""
    parser = Parser(prog="clinbayes", description="Bayesian analyses for clinical research.")
    parser.add_argument("--version", action="version", version=f"clinbayes {clinbayes.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{found.name}")
        about = str(module.__doc__)
        module.configure(subparsers.add_parser(found.name, help=about.splitlines()[0], description=about))
    return _execute(parser, arguments or ["--help"], "clinbayes")


def console() -> NoReturn:
    """The ``clinbayes`` program."""
    _as_process(lambda: run(sys.argv[1:]))


def main(case_study: Callable[..., "Report"]) -> NoReturn:
    """Run a case study's ``run`` as a program, with the options that every command takes."""
    module = sys.modules[case_study.__module__]
    program = f"python -m {module.__spec__.name}" if module.__spec__ else f"python {Path(sys.argv[0]).name}"
    parser = Parser(prog=program, description=module.__doc__)
    finish(parser, lambda _, **options: case_study(**options))
    parser.set_defaults(script=Path(sys.argv[0]))
    _as_process(lambda: _execute(parser, sys.argv[1:], program))


def _execute(parser: argparse.ArgumentParser, arguments: Sequence[str], program: str) -> int:
    try:
        args = parser.parse_args(arguments)
        check_outputs(args)
        report = args.analyse(args, seed=args.seed, level=args.level, interval=args.interval)
        report = replace(report, command=f"{program} {shlex.join(arguments)}".strip())
        write_outputs(report, args)
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return 2
    print(report.to_json() if args.json else report, flush=True)
    return 0 if report.ok else 1


def _as_process(job: Callable[[], int]) -> NoReturn:
    # Importing the libraries makes millions of lasting objects; searching them for garbage, then and again
    # at exit, is a fifth of a short run.
    gc.set_threshold(1_500_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = job()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(130)  # without waiting for a sampler's threads
    except BrokenPipeError:
        os._exit(141)
    gc.freeze()
    sys.exit(status)
