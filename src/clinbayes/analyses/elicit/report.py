"""The report on an elicited prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clinbayes import priors
from clinbayes.analyses.elicit.data import Expert
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, number
from clinbayes.plots import Axis, Line, Mark, Panel, Plot, Points
from clinbayes.priors import Mixture, Prior
from clinbayes.priors.elicitation import FittedPrior, Support
from clinbayes.reports.blocks import estimates_table
from clinbayes.reports.report import Block, Figure, Report, Section, Table
from clinbayes.tables import Sheet

_FAMILIES = {"studentt": "Student's t", "lognormal": "log-normal", "cauchy": "Cauchy", "scaledbeta": "scaled beta"}


@dataclass(frozen=True)
class Elicited:
    """A prior, the method that gave it, the fits that are drawn and those that are judged, and a table on them."""

    prior: Prior
    method: str
    drawn: Mapping[str, FittedPrior]
    judged: Mapping[str, FittedPrior]
    table: Table


def best_family(ranked: Sequence[FittedPrior], method: str, scale: Support, loss: str = "Squared error") -> Elicited:
    """The first of the families that were fitted to one set of judgements."""
    by_family = {_family(fit.prior): fit for fit in ranked}
    best = next(iter(by_family))
    return Elicited(ranked[0].prior, method, by_family, {best: ranked[0]}, _ranking(ranked, scale, loss))


def _family(prior: Prior) -> str:
    name = str(prior).partition("(")[0]
    return _FAMILIES.get(name, name)


def linear_pool(experts: Sequence[Expert]) -> Elicited:
    """The weighted average of the experts' priors."""
    parts = [(expert.share, expert.fitted.prior) for expert in experts]
    fits = {expert.name: expert.fitted for expert in experts}
    rows = [{"expert": expert.name, "weight": expert.share, "prior": expert.fitted.prior} for expert in experts]
    return Elicited(
        Mixture.of(parts) if len(experts) > 1 else experts[0].fitted.prior,
        "Each expert's prior is fitted by least squares, and they are averaged (a linear pool).",
        fits,
        fits,
        Table(
            "experts",
            "Each expert's prior, and its weight in the pool.",
            rows,
            {"Expert": "expert", "Weight": "weight", "Prior": "prior"},
        ),
    )


def report(
    elicited: Elicited,
    prior: Prior,
    scale: Support,
    settings: Settings,
    experts: Sheet | None,
    reading: str,
    methods: str,
) -> Report:
    """``prior`` is the elicited one after any weakening, and ``methods`` says how it was made."""
    shown: Distribution = Mapped.exp(prior) if scale.ratio else prior
    summary = shown.summary(settings.level, settings.interval)
    values: dict[str, Any] = {"prior": prior}
    subject = settings.outcome_name or ("the ratio" if scale.ratio else "the value")
    units = "" if scale.ratio else settings.units
    heading = capital(subject.removeprefix("the ")) + (units and f", {units}")
    answer = f"The fitted prior puts {subject}{units and f', in {units},'} at {summary}."
    if prior.support == (0, 1):
        values["weight_patients"] = priors.weight_in_patients(prior)
        answer += f" It weighs as much as {number(values['weight_patients'], 2)} patients."
    usage: list[Block] = [f'--prior "{prior}"']
    if scale.ratio:
        usage.append("This prior is on the logarithm of the ratio, as trial and meta take it.")
    elif scale == Support() and summary.lower > 0:
        usage.append("If these values are ratios, add --support ratio: trial and meta take priors on the log ratio.")

    blocks: list[Block] = list(experts.notes) if experts else []
    if prior is not elicited.prior:
        blocks.append(f"Before it was weakened, the fitted prior was {elicited.prior}. The tables describe that fit.")
    blocks += [
        elicited.table,
        _echo(elicited.judged, scale, several=experts is not None),
        _figure(elicited.drawn, elicited.judged, prior, scale, heading),
    ]
    sections = [
        Section("To use it", [*usage, replace(estimates_table({heading: summary}), caption="What the prior implies.")]),
        Section("Fit", blocks, concerns=experts.concerns if experts else ()),
    ]
    advice = "No suitable family matches these judgements. Review them with the expert, or check the support."
    checks = [
        Check.that(f"{name} fits the judgements", fit.misfit <= 1, fit.misfit, "a misfit of 1 or less", advice=advice)
        for name, fit in elicited.judged.items()
    ]
    return Report(
        f"Elicited prior for {settings.outcome_name}" if settings.outcome_name else "Elicited prior",
        answer,
        sections,
        settings,
        elicited.method,
        {"prior": summary},
        values=values,
        checks=checks,
        posterior=Posterior(elicited.method, marginals={"prior": shown}),
        reading=reading,
        question=f"Which prior distribution expresses the judgements about {subject}?",
        first_page=("prior", "quantiles"),
        methods=f"{methods} The result{', on the log ratio,' if scale.ratio else ''} was {prior}.",
        seeded=False,
    )


def _ranking(fits: Sequence[FittedPrior], scale: Support, loss: str) -> Table:
    rows = [
        {"prior": fit.prior, "loss": round(fit.loss, 12)}
        | dict(zip(("q01", "median", "q99"), scale.outward(fit.prior.ppf(np.array([0.01, 0.5, 0.99]))), strict=True))
        for fit in fits
    ]
    caption = "The families that suit the support, best first. Those that fit equally well may differ in the tails."
    return Table(
        "families", caption, rows, {"Prior": "prior", loss: "loss", "1%": "q01", "Median": "median", "99%": "q99"}
    )


def _echo(fits: Mapping[str, FittedPrior], scale: Support, several: bool) -> Table:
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
    headings = {"Probability below": "probability", "Value given": "asked", "Value fitted": "achieved"}
    headings = ({"Expert": "expert"} if several else {}) | headings | {"Probability fitted": "achieved_probability"}
    return Table(
        "quantiles",
        "The judgements that were given, beside those of the prior that was fitted to them.",
        rows,
        headings,
    )


def _figure(
    fits: Mapping[str, FittedPrior], judged: Mapping[str, FittedPrior], prior: Prior, scale: Support, heading: str
) -> Figure:
    def content() -> Plot:
        ends = np.array([fit.prior.ppf(np.array([0.005, 0.995])) for fit in judged.values()])
        x = np.linspace(ends.min(), ends.max(), 400)
        # A rejected family's spike must not flatten the rest.
        top = max(np.max(each.pdf(x[4:-4])) for each in (prior, *(fit.prior for fit in judged.values())))
        curves = {name: fit.prior for name, fit in fits.items()} | (
            {} if prior in (f.prior for f in fits.values()) else {"Result": prior}
        )
        densities: list[Mark] = []
        totals: list[Mark] = []
        for index, (name, each) in enumerate(curves.items()):
            ink: dict[str, Any] = {
                "width": 2.4 if each == prior else 1.1,
                "colour": "black" if name == "Result" else index,
            }
            densities.append(
                Line(scale.outward(x), each.pdf(x), label=name if len(curves) < 10 or each == prior else "", **ink)
            )
            totals.append(Line(scale.outward(x), each.cdf(x), **ink))
            if name in judged:
                seen = np.isfinite(judged[name].values)
                totals.append(
                    Points(scale.outward(judged[name].values[seen]), judged[name].probabilities[seen], colour=index)
                )
        axis = Axis(heading, log=scale.ratio)
        return Plot(
            [
                Panel(densities, axis, Axis(limits=(0, 1.3 * top), ticks={}), "Density"),
                Panel(totals, axis, Axis(percent=True), "Cumulative probability"),
            ],
            2,
            3,
        )

    return Figure("prior", "Each fitted prior; the thickest line is the result. Dots are the judgements.", content)
