"""What the priors contribute to a sampled posterior, and what other priors would give."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from clinbayes.core.checks import Check
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import listing, number, p_value
from clinbayes.priors import Half, Prior
from clinbayes.reports.report import Block, Table, interval_cell

type Priors = Mapping[str, Prior]  # by variable

# Kish's effective share of the draws that reweighting must keep. A wider prior also needs tails that were not drawn.
_EVEN_IF_NARROWER, _EVEN_IF_WIDER = 0.4, 0.9


def prior_blocks(posterior: Posterior, priors: Priors, meanings: Mapping[str, str]) -> list[Block]:
    """A table of the priors, with each one's weight and conflict with the data, then what is to be noted.

    On the scale where a prior is standard normal, let the posterior have mean m and variance v. If the likelihood
    is roughly normal there, v is the prior's share of the information, and Box's score is m / sqrt(1 - v).
    """
    rows: list[Any] = []
    for name, prior in priors.items():
        draws = posterior.values[name]
        scores = ndtri(np.clip(prior.cdf(draws), 1e-12, 1 - 1e-12)).reshape(*draws.shape[:2], -1)
        shares = scores.var(axis=(0, 1))
        box = scores.mean(axis=(0, 1)) / np.sqrt(np.maximum(1 - shares, 0.05))
        # A prior that peaks at zero cannot be surprised by a small sd.
        conflict = ndtr(-box) if isinstance(prior, Half) else 2 * ndtr(-np.abs(box))
        row = {"parameter": name, "meaning": meanings[name], "prior": str(prior)}
        rows.append(row | {"share": min(1.0, shares.max()), "conflict_p": min(1.0, conflict.size * conflict.min())})
        rows[-1]["lower"], rows[-1]["upper"] = prior.interval()
    columns: dict[str, Any] = {"Parameter": "parameter", "Meaning": "meaning", "Prior": "prior"}
    columns["Its central 95%"] = lambda row: f"{number(row['lower'])} to {number(row['upper'])}"
    columns |= {"Share": lambda row: f"{row['share']:.0%}", "Conflict p": lambda row: p_value(row["conflict_p"])}
    caption = "Share is the prior's part of the information on its parameter. It and the conflict p are approximate."
    blocks: list[Block] = [Table("priors", caption, rows, columns)]
    if vague := [row["parameter"] for row in rows if row["share"] > 0.5]:
        blocks.append(f"The data say little about {listing(vague)}: there the result is mostly prior.")
    if conflicts := [row["parameter"] for row in rows if row["conflict_p"] < 0.05]:
        blocks.append(f"In conflict with the data (p < 0.05): the prior for {listing(conflicts)}.")
    return blocks


def under_priors(posterior: Posterior, used: Priors, others: Priors, refit: Callable[[Priors], Posterior]) -> Posterior:
    """The posterior with ``others`` in place of the priors ``used`` for those scalar variables.

    The draws are reweighted where that barely changes them. Otherwise ``refit`` is called with all the priors.
    """
    values = posterior.values
    if all(used[name].support == new.support for name, new in others.items()):
        weights = softmax(sum(new.logpdf(values[k]) - used[k].logpdf(values[k]) for k, new in others.items()))
        narrower = all(new.spread <= used[name].spread for name, new in others.items())
        if 1 / np.sum(weights**2) > (_EVEN_IF_NARROWER if narrower else _EVEN_IF_WIDER) * weights.size:
            return replace(posterior, weights=weights, checks=())
    return refit({**used, **others})


def sensitivity_table(
    fits: Mapping[str, Posterior], names: Mapping[str, str], settings: Settings, scales: Mapping[str, float]
) -> tuple[Table, list[Check]]:
    """Quantities (by name, with their headings) under each prior, and the checks of all fits but the first."""
    rows = []
    for label, fit in fits.items():
        summaries = (fit.summary(name, settings.level, settings.interval).row(f"{name}_") for name in names)
        rows.append({"prior": label} | {key: value for summary in summaries for key, value in summary.items()})
    columns = {heading: interval_cell(f"{name}_", scales.get(name, 1)) for name, heading in names.items()}
    caption = f"Results under other priors: medians, each with its {settings.label}."
    checks = [check.about(label) for label, fit in list(fits.items())[1:] for check in fit.checks]
    return Table("sensitivity", caption, rows, {"Prior": "prior", **columns}), checks
