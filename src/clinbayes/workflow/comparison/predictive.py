"""Data simulated from a fitted model, and their comparison with the data seen."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Unpack

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import p_value
from clinbayes.reports.report import Table
from clinbayes.workflow.comparison.replication import replicate

_USUAL: dict[str, Callable[[Array], Numeric]] = {"mean": np.mean, "sd": np.std, "minimum": np.min, "maximum": np.max}


def predictive_check(
    model: Any,
    posterior: Posterior,
    statistics: Mapping[str, Callable[[Array], Numeric]] | None = None,
    *,
    new: Collection[str] = (),
    name: str = "predictive_check",
    **options: Unpack[Options],
) -> Table:
    """Compare statistics of each observed variable of a PyMC model with those of its `replicate`s.

    A statistic maps one data set to a number; the default ones are the mean, sd, minimum and maximum.
    """
    from clinbayes.engines.tensor.stated import observations

    settings = Settings(**options)
    again = replicate(model, posterior, new=new, draws=2000, seed=settings.seed)
    pairs = {}
    for variable, seen in observations(model).items():
        for label, statistic in (statistics or (_USUAL if seen.size > 1 else {"value": np.sum})).items():
            pairs[f"{variable}: {label}"] = statistic(seen), np.array([statistic(each) for each in again[variable]])
    return predictive_table(pairs, settings, name)


def predictive_table(
    pairs: Mapping[str, tuple[Numeric, Array]], settings: Settings, name: str = "predictive_check"
) -> Table:
    """Each statistic as seen and in replicated data. One that depends on parameters is seen draw by draw."""
    rows = []
    for label, (seen, again) in pairs.items():
        lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
        p = min(1.0, 2 * np.mean(again >= seen), 2 * np.mean(again <= seen))
        observed = np.mean(seen) if np.ndim(seen) else seen
        rows.append({"quantity": label, "observed": observed, "lower": lower, "upper": upper, "p": float(p)})
    return Table(
        name,
        f"Predictive check: the central {100 * settings.level:g}% of what the model expects in replicated data. "
        "A small two-sided p marks a feature of the data that the model does not reproduce.",
        rows,
        {key.capitalize(): key for key in ("quantity", "observed", "lower", "upper")}
        | {"p": lambda row: p_value(row["p"])},
    )
