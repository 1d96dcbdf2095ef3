"""``python -m benchmarks [FEATURE ...]`` prints a Markdown table for each feature. Run it on an idle machine."""

import compileall
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import case_studies
import clinbayes
from benchmarks.harness import Row
from clinbayes.core.text import number

HEADINGS = ["Job", "Seconds", "Peak MB", "Peer", "Ratio"]


def cells(row):
    """A `Row` as text. A feature with headings of its own gives its cells itself."""
    if not isinstance(row, Row):
        return row
    peer, ratio = row.peer, ""
    if row.peer and row.peer_seconds is None:
        peer += " (not installed)"
    elif row.peer:
        times = row.peer_seconds / row.seconds
        peer, ratio = f"{peer}: {number(row.peer_seconds)} s", f"{number(times, 2)}x"
        if row.target:
            ratio += f" ({'meets' if times >= row.target else '**misses**'} {round(row.target, 2):,g}x)"
    memory = f"{row.megabytes:.0f}" if row.megabytes else ""
    return [row.job + (f" ({row.note})" if row.note else ""), number(row.seconds), memory, peer, ratio]


for package in (clinbayes, case_studies):
    compileall.compile_dir(Path(package.__file__).parent, quiet=1)
features = [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent / "features")])]
for feature in sys.argv[1:] or features:
    module = import_module(f"benchmarks.features.{feature}")
    headings = getattr(module, "HEADINGS", HEADINGS)
    rules = ["---" if heading in ("Job", "Peer") else "--:" for heading in headings]
    print(f"\n### {module.__doc__}\n\n| {' | '.join(headings)} |\n|{'|'.join(rules)}|")
    for row in module.measure():
        print(f"| {' | '.join(cells(row))} |", flush=True)
