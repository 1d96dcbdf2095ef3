"""Published analyses, each replicated from its template's model and checked. Run one with ``python -m``."""

import sys

if sys.version_info < (3, 12):  # noqa: UP036
    sys.exit("clinbayes needs Python 3.12 or newer, and this is " + sys.version.split()[0] + ".")
