"""A prior from an expert's judgements, from the literature, or pooled over several experts."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from clinbayes import priors
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import number
from clinbayes.plots import Axis, Line, Mark, Panel, Plot, Points
from clinbayes.priors import Mixture, Prior, elicitation
from clinbayes.priors.elicitation import Fit, Support
from clinbayes.reports.blocks import estimates_table
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Block, Figure, Report, Section, Table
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


@reproducible
def elicit(
    *,
    quartiles: Sequence[float] | None = None,
    quantiles: Mapping[float, float] | None = None,
    mean: float | None = None,
    sd: float | None = None,
    range: Sequence[float] | None = None,
    mass: float = 0.95,
    values: Sequence[float] | None = None,
    bins: Sequence[float] | None = None,
    chips: Sequence[float] | None = None,
    experts: Source | None = None,
    support: str | Sequence[float] = "real",
    family: str | None = None,
    downweight: float | None = None,
    robust: float | None = None,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Fit a prior to one kind of judgement. ``report.values["prior"]`` is the result.

    Parameters
    ----------
    quartiles, quantiles
        Three values, or any two or more by probability.
    mean, sd
        Matched exactly.
    range, mass
        Two values that hold this probability, with equal tails.
    values
        Published values, fitted by maximum likelihood.
    bins, chips
        The bins' edges, and the chips that the expert put in each.
    experts
        A table of ``expert`` with ``q1``, ``median`` and ``q3``, or with ``probability`` and ``value``, and perhaps
        ``weight``. Their priors are averaged.
    support
        ``"real"``, ``"positive"``, ``"proportion"``, two limits, or ``"ratio"`` for a prior on a log ratio.
    family
        One family to fit, instead of the best that suits the support.
    downweight, robust
        The share of the prior's information to keep, and the weight of a vague component to mix in.

    Examples
    --------
    >>> print(elicit(range=(0.02, 0.2), support="proportion").values["prior"])
    beta(3.12196, 32.2109)
    """
    settings, scale = Settings.of(options), elicitation.as_support(support)
    kinds: dict[str, tuple[Any, ...]] = {
        "quartiles": (quartiles,),
        "quantiles": (quantiles,),
        "a mean with its sd": (mean, sd),
        "a range": (range,),
        "values": (values,),
        "bins with their chips": (bins, chips),
        "experts": (experts,),
    }
    _require_one_kind(kinds)
    if (quartiles is not None and len(quartiles) != 3) or (range is not None and len(range) != 2):
        raise InputError("Quartiles are three numbers, and a range is two.")
    if mass != 0.95 and range is None:
        raise InputError("The mass is the probability of a range, so it goes with --range.")
    blocks: list[Block] = []
    table, reading = _read_experts(experts, options)
    if table is not None:
        fits, prior, blocks = _pool(table, scale, family)
        judged, method = fits, "Each expert's prior is fitted by least squares, and they are averaged (a linear pool)."
    else:
        method = "Least squares on cumulative probabilities."
        if range is not None:
            ranked = elicitation.from_range(range[0], range[1], mass, scale, family)
        elif mean is not None and sd is not None:
            ranked, method = elicitation.from_moments(mean, sd, scale, family), "Matching moments."
        elif values is not None:
            ranked, method = elicitation.from_values(values, scale, family), "Maximum likelihood."
        elif bins is not None and chips is not None:
            ranked = elicitation.from_chips(bins, chips, scale, family)
        else:
            asked = quantiles or dict(zip(QUARTILES.values(), [] if quartiles is None else quartiles, strict=False))
            ranked = elicitation.from_quantiles(asked, scale, family)
        fits = {str(fit.prior).partition("(")[0]: fit for fit in ranked}
        judged, prior = dict([next(iter(fits.items()))]), ranked[0].prior
        blocks.append(_ranking(ranked, scale, "Deviance" if values is not None else "Squared error"))
    if downweight is not None or robust is not None:
        blocks.insert(0, f"Before it was weakened, the fitted prior was {prior}. The tables below describe that fit.")
        prior = _weakened(prior, scale, downweight, robust)

    law: Distribution = Mapped.exp(prior) if scale.ratio else prior
    summary = law.summary(settings.level, settings.interval)
    weight = {"weight_patients": priors.weight_in_patients(prior)} if prior.support == (0, 1) else {}
    worth = "".join(f" It weighs as much as {number(n, 2)} patients." for n in weight.values())
    if scale == Support() and summary.lower > 0:
        worth += " If these values are ratios, add --support ratio: trial and meta take priors on the log ratio."
    advice = "No suitable family matches these judgements. Review them with the expert, or check the support."
    return Report(
        "Elicited prior",
        f"The prior{' on the log ratio' if scale.ratio else ''} is {prior}. Its median is {summary}.{worth}",
        [
            Section(
                "To use it", [f'--prior "{prior}"', estimates_table({"Ratio" if scale.ratio else "Value": summary})]
            ),
            Section(
                "Fit",
                [*blocks, _echo(judged, scale, experts is not None), _figure(fits, judged, prior, scale)],
                concerns=table.concerns if table else (),
            ),
        ],
        settings,
        method,
        {"prior": summary},
        values={"prior": prior, **weight},
        reading=reading,
        checks=[
            Check.that(
                f"{name} fits the judgements", fit.misfit <= 1, fit.misfit, "a misfit of 1 or less", advice=advice
            )
            for name, fit in judged.items()
        ],
        posterior=Posterior(method, marginals={"prior": law}),
    )


def _require_one_kind(kinds: Mapping[str, tuple[Any, ...]]) -> None:
    given = [kind for kind, parts in kinds.items() if any(part is not None for part in parts)]
    if len(given) != 1 or any(part is None for part in kinds[given[0]]):
        raise InputError(f"Give one kind of judgement: {', '.join(kinds)}.")


def _weakened(prior: Prior, scale: Support, downweight: float | None, robust: float | None) -> Prior:
    prior = prior if downweight is None else priors.downweight(prior, downweight)
    if robust is None:
        return prior
    if np.isfinite(scale.upper):
        vague: Prior = priors.Beta(1, 1) if prior.support == (0, 1) else priors.Uniform(scale.lower, scale.upper)
    elif scale.lower == 0 and not scale.ratio:
        vague = priors.LogNormal(np.log(prior.ppf(0.5)), 2)
    else:
        vague = priors.Normal(0, 2) if scale.ratio else priors.Normal(float(prior.ppf(0.5)), 10 * prior.spread)
    return priors.robust(prior, vague, robust)


def _judgements(table: Sheet) -> tuple[str, ...]:
    return ("probability", "value") if table.has("probability") else tuple(QUARTILES)


def _read_experts(source: Source | None, options: OptionsWithFile) -> tuple[Sheet | None, str]:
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


def _pool(table: Sheet, scale: Support, family: str | None) -> tuple[dict[str, Fit], Prior, list[Block]]:
    needed = _judgements(table)
    codes, names = table.labels("expert")
    if len(names) > MAX_EXPERTS:
        raise InputError(f"{table.name}: there are {len(names)} experts, and the most is {MAX_EXPERTS}.")
    weights = table.numbers("weight") if table.has("weight") else np.ones(len(table))
    if table.has("weight"):
        table.refuse(~(weights > 0), "weight", "is not a weight above 0. Give one on every row")
        first = np.unique(codes, return_index=True)[1]
        table.refuse(weights != weights[first][codes], "weight", "differs from this expert's first weight. Use one")
    cells = np.column_stack([table.numbers(role) for role in needed])
    fits, shares = {}, []
    for code, name in enumerate(names):
        own = np.flatnonzero(codes == code)
        pairs = (
            cells[own]
            if len(needed) == 2
            else [pair for row in cells[own] for pair in zip(QUARTILES.values(), row, strict=True)]
        )
        try:
            if len(dict(pairs)) < len(pairs):
                raise InputError("The same quantile is given twice. Keep one.")
            fits[name] = elicitation.from_quantiles(dict(pairs), scale, family)[0]
        except InputError as error:
            raise InputError(f"{table.name}, row {table.rows[own[-1]]}, expert {name!r}: {error}") from None
        shares.append(weights[own[0]])
    rows = [
        {"expert": name, "weight": share / sum(shares), "prior": fit.prior}
        for (name, fit), share in zip(fits.items(), shares, strict=True)
    ]
    pooled = Mixture.of([(row["weight"], row["prior"]) for row in rows]) if len(rows) > 1 else fits[names[0]].prior
    return fits, pooled, [*table.notes, Table("experts", "", rows, {key.capitalize(): key for key in rows[0]})]


def _ranking(fits: Sequence[Fit], scale: Support, loss: str) -> Table:
    rows = [
        {"prior": fit.prior, "loss": round(fit.loss, 12)}
        | dict(zip(("q01", "median", "q99"), scale.outward(fit.prior.ppf(np.array([0.01, 0.5, 0.99]))), strict=True))
        for fit in fits
    ]
    caption = "The families that suit the support, best first. Those that fit equally well may differ in the tails."
    return Table(
        "families", caption, rows, {"Prior": "prior", loss: "loss", "1%": "q01", "Median": "median", "99%": "q99"}
    )


def _echo(fits: Mapping[str, Fit], scale: Support, several: bool) -> Table:
    rows = [
        {
            **({"expert": name} if several else {}),
            "probability": p,
            "asked": float(scale.outward(value)),
            "achieved": float(scale.outward(fit.prior.ppf(p))) if 0 < p < 1 else None,
            "achieved_probability": float(fit.prior.cdf(value)),
        }
        for name, fit in fits.items()
        for p, value in zip(fit.probabilities, fit.values, strict=True)
    ]
    headings = {"Probability below": "probability", "Value asked": "asked", "Value achieved": "achieved"}
    headings = ({"Expert": "expert"} if several else {}) | headings | {"Probability achieved": "achieved_probability"}
    return Table("quantiles", "The quantiles asked for, beside those achieved.", rows, headings)


def _figure(fits: Mapping[str, Fit], judged: Mapping[str, Fit], prior: Prior, scale: Support) -> Figure:
    def content() -> Plot:
        ends = np.array([fit.prior.ppf(np.array([0.005, 0.995])) for fit in judged.values()])
        x = np.linspace(ends.min(), ends.max(), 400)
        # A rejected family's spike must not flatten the rest.
        top = max(np.max(law.pdf(x[4:-4])) for law in (prior, *(fit.prior for fit in judged.values())))
        laws = {name: fit.prior for name, fit in fits.items()} | (
            {} if prior in (f.prior for f in fits.values()) else {"Result": prior}
        )
        densities: list[Mark] = []
        totals: list[Mark] = []
        for index, (name, law) in enumerate(laws.items()):
            ink: dict[str, Any] = {
                "width": 2.4 if law == prior else 1.1,
                "colour": "black" if name == "Result" else index,
            }
            densities.append(
                Line(scale.outward(x), law.pdf(x), label=name if len(laws) < 10 or law == prior else "", **ink)
            )
            totals.append(Line(scale.outward(x), law.cdf(x), **ink))
            if name in judged:
                seen = np.isfinite(judged[name].values)
                totals.append(
                    Points(scale.outward(judged[name].values[seen]), judged[name].probabilities[seen], colour=index)
                )
        axis = Axis("Ratio" if scale.ratio else "Value", log=scale.ratio)
        return Plot(
            [
                Panel(densities, axis, Axis(limits=(0, 1.3 * top), ticks={}), "Density"),
                Panel(totals, axis, title="Cumulative probability"),
            ],
            2,
            3,
        )

    return Figure("prior", "The fitted priors, with the result in bold. Dots are the judgements.", content)
