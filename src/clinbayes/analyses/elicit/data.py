"""Several experts' judgements, from a table."""

from typing import NamedTuple

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.priors import elicitation
from clinbayes.priors.elicitation import FittedPrior, Support
from clinbayes.tables import OptionsWithFile, Sheet, Source, file_options, read_table
from clinbayes.tables.summaries import without_statistics

MAX_EXPERTS = 40
QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
ROLES = {
    "expert": ("name", "assessor", "id"),
    "q1": ("lower quartile", "first quartile", "q25"),
    "median": ("q2", "q50"),
    "q3": ("upper quartile", "third quartile", "q75"),
    "probability": ("p", "prob"),
    "value": ("x",),
    "weight": (),
}


class Expert(NamedTuple):
    """One expert's share of the pool, and their own prior."""

    name: str
    share: float
    fitted: FittedPrior


def _judgements(table: Sheet) -> tuple[str, ...]:
    return ("probability", "value") if table.has("probability") else tuple(QUARTILES)


def read_experts(source: Source | None, options: OptionsWithFile) -> tuple[Sheet | None, str]:
    """The rows of the experts' file, if there is one, and the sentence that says what was read."""
    if source is None:
        if given := [name for name, value in file_options(options).items() if value]:
            raise InputError(f"The option {given[0]!r} is for a file, so it goes with --experts.")
        return None, ""
    table = read_table(source, ROLES, **file_options(options))
    needed = _judgements(table)
    table.require("expert", *needed)
    used = ["expert", *needed, *filter(table.has, ["weight"])]
    table.require_one_kind(*used)
    if "median" in needed:
        table = without_statistics(table, "expert", np.column_stack([table.glance(role) for role in needed]))
    table = table.without_totals("expert").filled_down("expert").complete("expert", *needed)
    if not (experts := len(table.labels("expert")[1])):
        raise InputError(f"{table.name} has only summary rows. Give a row for each expert.")
    return table, table.account(f"{experts} expert{'s' * (experts > 1)}", *used)


def fit_each(table: Sheet, scale: Support, family: str | None) -> list[Expert]:
    """Each expert's prior, and their share of the pool."""
    codes, names = table.labels("expert")
    if len(names) > MAX_EXPERTS:
        raise InputError(f"{table.name}: there are {len(names)} experts, and the most is {MAX_EXPERTS}.")
    weights = _weights(table, codes)
    cells = np.column_stack([table.numbers(role) for role in _judgements(table)])
    experts = []
    for code, name in enumerate(names):
        own = np.flatnonzero(codes == code)
        try:
            best, *_ = elicitation.from_quantiles(_quantiles(cells[own]), scale, family)
        except InputError as error:
            raise InputError(f"{table.name}, row {table.rows[own[-1]]}, expert {name!r}: {error}") from None
        experts.append(Expert(name, float(weights[code] / weights.sum()), best))
    return experts


def _weights(table: Sheet, codes: Array) -> Array:
    """One for each expert."""
    first_rows = np.unique(codes, return_index=True)[1]
    if not table.has("weight"):
        return np.ones(len(first_rows))
    weights = table.numbers("weight")
    table.refuse(~(weights > 0), "weight", "is not a weight above 0. Give one on every row")
    table.refuse(weights != weights[first_rows][codes], "weight", "differs from this expert's first weight. Use one")
    return weights[first_rows]


def _quantiles(rows: Array) -> dict[float, float]:
    """By probability, from one expert's rows of a probability and a value, or of three quartiles."""
    are_quartiles = rows.shape[1] == len(QUARTILES)
    pairs = [pair for row in rows for pair in zip(QUARTILES.values(), row, strict=True)] if are_quartiles else rows
    if len(dict(pairs)) < len(pairs):
        raise InputError("The same quantile is given twice. Keep one.")
    return dict(pairs)
