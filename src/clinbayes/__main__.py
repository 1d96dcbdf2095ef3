"""``python -m clinbayes``."""

from clinbayes.cli import console

console()
