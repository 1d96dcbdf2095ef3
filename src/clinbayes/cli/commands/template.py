"""Write a short script and its data file, to edit and run.

Example:
  clinbayes template eolia my_trial
"""

import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import Any

import clinbayes
from clinbayes import templates
from clinbayes.cli.arguments import finish
from clinbayes.cli.parser import Parser
from clinbayes.core.errors import InputError


def configure(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", type=str.lower, help=f"one of {', '.join(templates.SOURCES)}")
    parser.add_argument("folder", metavar="FOLDER", nargs="?", help="default: this folder")
    finish(parser, run=_copy)


def _copy(name: str, folder: str = ".", **options: Any) -> Any:
    settings = clinbayes.Settings(**options)
    if name not in templates.SOURCES:
        print(*(f"{each:<18}{_summary(each)}" for each in templates.SOURCES), sep="\n", file=sys.stderr)
        raise InputError(f"There is no template {name!r}. Choose one of those above.")
    script, data = Path(folder, f"{name}.py"), Path(folder, f"{name}.csv")
    _write_all_or_none({target: (files(templates) / target.name).read_bytes() for target in (script, data)})
    answer = (
        f"Wrote {script} and {data}. The example data are {templates.SOURCES[name]}. Replace them with yours, "
        f"edit the lines marked EDIT, and run: python {shlex.quote(str(script))}"
    )
    return clinbayes.Report("Template", answer, [], settings, "", values={"path": str(script), "data": str(data)})


def _summary(name: str) -> str:
    """The script's one-line docstring. Importing the script would import PyMC."""
    return (files(templates) / f"{name}.py").read_text(encoding="utf-8").splitlines()[0].strip('"')


def _write_all_or_none(contents: Mapping[Path, bytes]) -> None:
    with ExitStack() as undo:
        for target, content in contents.items():
            if os.path.lexists(target):
                raise InputError(f"{str(target)!r} exists, and may hold your edits. Choose another folder.")
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("xb") as copy:
                    undo.callback(target.unlink)
                    copy.write(content)
            except OSError as error:
                raise InputError(f"Cannot write {str(target)!r}: {error.strerror}. Choose another folder.") from None
        undo.pop_all()
