"""Copy a case study, with its data, out as a script to edit and run.

Example:
  clinbayes template eolia my_trial
"""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Any

import clinbayes
from clinbayes.cli.arguments import finish
from clinbayes.cli.parser import Parser
from clinbayes.core.errors import InputError


def configure(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", type=str.lower, help="a case study, such as eolia")
    parser.add_argument("folder", metavar="FOLDER", nargs="?", help="default: this folder")
    finish(parser, run=_copy)


def _copy(name: str, folder: str = ".", **options: Any) -> Any:
    settings = clinbayes.Settings(**options)
    scripts = {
        file.name[:-3]: file
        for file in files("case_studies").iterdir()
        if file.name[0] != "_" and file.name.endswith(".py")
    }
    if name not in scripts:
        raise InputError(f"There is no case study {name!r}. Choose from {', '.join(sorted(scripts))}.")
    target = Path(folder, f"{name}.py")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as copy:
            copy.write(scripts[name].read_bytes())
    except OSError as error:
        cause = "it exists, and may hold your edits" if target.exists() else error.strerror
        raise InputError(f"Cannot write {str(target)!r}: {cause}. Choose another folder.") from None
    answer = f"Wrote {target}. Edit its data, priors or model, and run: python {shlex.quote(str(target))}"
    return clinbayes.Report("Template", answer, [], settings, "", values={"path": str(target)})
