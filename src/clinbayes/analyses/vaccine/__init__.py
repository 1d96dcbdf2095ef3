"""Vaccine efficacy, from cases and person-time in two arms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from scipy.special import betainc, betaincc

from clinbayes.analyses.vaccine import subgroups as pooling
from clinbayes.analyses.vaccine.cases import Arm, ArmLike, as_arm, efficacy, model
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Estimate
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import number, p_value
from clinbayes.engines.conjugate import beta_binomial, is_beta
from clinbayes.plots import Axis, Plot
from clinbayes.priors import Beta, Prior, PriorLike, as_prior, weight_in_patients
from clinbayes.priors.chances import require_efficacy, unit_priors
from clinbayes.reports.blocks import (
    before_and_after,
    conflict_warning,
    either_side,
    estimates_table,
    surprise,
    updating_panel,
)
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Code, Figure, Report, Row, Section, Table, interval_cell
from clinbayes.tables import Source

__all__ = ["Arm", "model", "vaccine"]

REFERENCE_PRIORS = Beta(0.5, 0.5), Beta(1, 1), Beta(0.700102, 1)


@reproducible
def vaccine(
    vaccine: ArmLike | None = None,
    control: ArmLike | None = None,
    *,
    prior: PriorLike | Sequence[PriorLike] = (),
    threshold: float | Sequence[float] = (),
    subgroups: Source | None = None,
    tau_prior: PriorLike = "halfnormal(scale=0.5)",
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Estimate vaccine efficacy: one minus the ratio of the arms' rates.

    Parameters
    ----------
    vaccine, control
        Cases and person-time, as ``"8/2.214"`` or ``(8, 2.214)``. With ``subgroups`` they default to its sums.
    prior
        One or more beta priors on the vaccine arm's share of cases. The first is primary; by default, Jeffreys'.
    threshold
        Efficacies, as fractions, to give the probabilities either side of. 0.3 and 0 are always given.
    subgroups, columns, sheet
        A file or DataFrame with a row for each subgroup, which column has which role, and a workbook's sheet.
    tau_prior
        The prior on the sd of log rate ratios between subgroups.

    Examples
    --------
    >>> print(vaccine("8/2.214", "162/2.222", prior="beta(0.700102, 1)").estimates["efficacy"].text(100, "%"))
    94.8% (95% equal-tailed interval 90.3% to 97.6%)
    """
    settings, priors, spread = Settings.of(options), unit_priors(prior, REFERENCE_PRIORS), as_prior(tau_prior)
    thresholds = list(dict.fromkeys(require_efficacy(x, "A threshold") for x in [*np.atleast_1d(threshold), 0.3, 0]))
    if other := [each for each in priors if not is_beta(each)]:
        raise InputError(
            f"The prior {other[0]} is on the vaccine arm's share of cases: use a beta, or a mixture of them."
        )
    if spread.support[0] < 0:
        raise InputError(f"The prior {spread} is on an sd, which cannot be negative. Use halfnormal(scale=0.5).")
    table = None if subgroups is None else pooling.read(subgroups, columns, sheet)
    if vaccine is not None and control is not None:
        arms, origin = [as_arm(vaccine, "Vaccine"), as_arm(control, "Control")], ""
    elif table and vaccine is None and control is None:
        fullest = int(np.bincount(table.factor, table.cases.sum(axis=1)).argmax())
        arms, origin = table.total(fullest), " These are plain sums over the subgroups, with no adjustment."
    else:
        raise InputError("Give both arms (--vaccine 8/2.214 --control 162/2.222), or a file of --subgroups.")
    if not 1e-2 <= arms[0].time / arms[1].time <= 1e2:
        raise InputError("One arm has over 100 times the other's person-time. Give both in the same unit.")

    total = arms[0].cases + arms[1].cases
    share, evidence = beta_binomial(priors[0], arms[0].cases, total)
    law = efficacy(share, *arms)
    summary = law.summary(settings.level, settings.interval)
    crude = 1 - arms[0].cases / arms[1].cases * arms[1].time / arms[0].time if arms[1].cases else None
    facts = (
        "Cases: {0.cases:,} in {0.time:g} of person-time on vaccine, and {1.cases:,} in {1.time:g} on control.".format(
            *arms
        )
    )
    facts += origin + ("" if crude is None else f" The crude efficacy is {number(100 * crude)}%.")
    answer = (
        f"Vaccine efficacy is {summary.text(100, '%')}, and the probability that it exceeds {100 * thresholds[0]:g}% "
        f"is {law.probability(above=thresholds[0])}, under the prior {priors[0]} on the vaccine arm's share of cases."
    ) + ("" if total else " With no cases, this is the prior alone.")

    panel = _priors(priors, arms, thresholds, settings)
    answer += conflict_warning(panel.rows[0]["conflict_p"] if panel.rows[0]["weight_cases"] > 2.001 else None)

    def figure() -> Plot:
        low = min(law.ppf(0.002), *thresholds)
        x = Axis("Efficacy", percent=True, limits=(max(low - 0.05, 4 * min(summary.median, 0) - 3), 1))
        return Plot([updating_panel(efficacy(priors[0], *arms), law, x, rules=thresholds)], height=2.8)

    rng, drawable = settings.rng(), np.isfinite(law.ppf(0.001))
    again = rng.binomial(total, share.sample(rng, 20_000))
    lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
    predictive = (
        f"Predictive check: of a further {total:,} cases, the fitted model expects {lower:,} to {upper:,} on vaccine "
        f"(the central {100 * settings.level:g}%); the count seen was {arms[0].cases:,}."
    )
    posterior = Posterior("Closed form.", marginals={"efficacy": law}, log_evidence=Estimate(float(evidence)))
    sections = [
        Section("Result", [
            facts, estimates_table({"Efficacy": summary}),
            *([Figure("posterior", "The primary prior and its posterior.", figure)] if drawable else [])]),
        Section("Priors", [panel]),
        Section("Model", [Code.of(model), predictive], detail=True),
    ]  # fmt: skip
    if table:
        more, fit = pooling.sections(table, arms, spread, thresholds[0], settings)
        sections += more
        posterior = replace(fit, method=f"Closed form; subgroups by {fit.method}", marginals={"efficacy": law})
    return Report(
        "Vaccine efficacy",
        answer,
        sections,
        settings,
        posterior.method,
        {"efficacy": summary},
        either_side("efficacy", law, thresholds),
        {"prior": priors[0], "posterior": share, "crude_efficacy": crude},
        posterior.checks,
        posterior,
    )


def _priors(priors: Sequence[Prior], arms: Sequence[Arm], thresholds: Sequence[float], settings: Settings) -> Table:
    on, off = (arm.cases for arm in arms)

    def tails(p: Array) -> Array:
        return np.array([betaincc(on + 1, off, p) if off else 1 + 0 * p, betainc(on, off + 1, p) if on else 1 + 0 * p])

    rows: list[Row] = []
    for prior in priors:
        before, after = efficacy(prior, *arms), efficacy(beta_binomial(prior, on, on + off)[0], *arms)
        row = {"prior": str(prior), "weight_cases": weight_in_patients(prior), "conflict_p": surprise(prior, tails)}
        row |= before.summary(settings.level, settings.interval).row("prior_")
        row |= after.summary(settings.level, settings.interval).row()
        for x in thresholds:
            row |= {
                f"prior efficacy > {x:g}": before.probability(above=x),
                f"efficacy > {x:g}": after.probability(above=x),
            }
        rows.append(row)
    columns: dict[str, Any] = {"Prior": "prior", "Weight in cases": lambda row: number(row["weight_cases"], 2)}
    columns |= {"Efficacy, %": interval_cell(scale=100)}
    columns |= {f"P(over {100 * x:g}%), before → after": before_and_after(f"efficacy > {x:g}") for x in thresholds}
    columns["Conflict p"] = lambda row: p_value(row["conflict_p"])
    caption = (
        f"Medians, each with its {settings.label}. beta(0.5, 0.5) is Jeffreys' prior, beta(1, 1) is uniform, and "
        "beta(0.700102, 1) is that of the BNT162b2 trial. A small conflict p means that the prior did not expect "
        "such a split."
    )
    return Table("priors", caption, rows, columns)
