"""From a file or a DataFrame to validated studies.

Three rules hold throughout. When two readings would give different answers, the reading stops and names the option
that chooses. Whatever a table says twice is checked against itself. A row is one study.
"""

from dataclasses import replace

import numpy as np

from clinbayes.analyses.meta.data import export, package, plain, revman
from clinbayes.analyses.meta.data.columns import ROLES
from clinbayes.analyses.meta.data.records import MetaReading, MetaRequest
from clinbayes.tables import FileOptions, Source, read_table, terms
from clinbayes.tables.headers import fold

__all__ = ["MetaReading", "MetaRequest", "read"]


def read(source: Source, request: MetaRequest, options: FileOptions) -> MetaReading:
    """The studies in a table or a RevMan export, with all that a report should say of the reading."""
    source, settings = package.unpack(source)
    sheet = read_table(source, ROLES, **options)
    named = {*map(fold, options.get("columns") or ())}
    request = replace(request, named=frozenset(role for role in ROLES if fold(role) in named))
    plain_columns = terms.plain(request.moderators)  # A RevMan export gets its subgroups' column later.
    parsed = terms.parse(sheet, [text for text in request.moderators if text not in plain_columns])
    request = replace(request, needed=[*plain_columns, *terms.columns(parsed), *request.needed])
    with np.errstate(all="ignore"):
        if export.is_export(sheet):
            setups = read_table(settings, dict.fromkeys(export.HEADERS, ())) if settings else None
            by_subgroup = "subgroup" in map(fold, request.needed)
            reading = revman.read(export.choose(sheet, setups, request.analysis, by_subgroup), request)
        else:
            reading = plain.read(sheet, request)
    notes, concerns = [*reading.sheet.notes, *reading.notes], [*reading.sheet.concerns, *reading.concerns]
    return replace(reading, notes=notes, concerns=concerns)
