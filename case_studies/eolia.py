"""EOLIA: does ECMO lower 60-day mortality in very severe acute respiratory distress syndrome?

The trial's relative risk of 0.76 (0.55 to 1.04, p = 0.09) was read as negative. Goligher et al. (JAMA
2018;320:2251) asked instead how probable a benefit is, to people who began with five different opinions.
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb

DEATHS, PATIENTS = {"ecmo": 44, "control": 57}, {"ecmo": 124, "control": 125}
BASELINE = 46  # % mortality. The paper's absolute risk reduction (ARR) holds it fixed.

# The paper's Table 1: the prior median of the relative risk (RR), and the sd of its logarithm.
PRIORS = {
    "Minimally informative": (1.0, 10.0),
    "Strongly enthusiastic": (0.67, 0.25),
    "Moderately enthusiastic": (0.78, 0.15),
    "Sceptical": (1.0, 0.24),
    "Strongly sceptical": (1.0, 0.15),
}


def model(median: float = 1.0, sd: float = 10.0) -> pm.Model:
    """The paper's model. Its Binomial rules out an ECMO risk above 1, which tilts a wide prior towards benefit."""
    with pm.Model() as eolia:
        control_risk = pm.Uniform("control_risk", 0, 1)
        log_rr = pm.Normal("log_rr", mu=pm.Data("prior_mean", np.log(median)), sigma=pm.Data("prior_sd", sd))
        rr = pm.Deterministic("rr", pm.math.exp(log_rr))
        pm.Deterministic("arr", BASELINE * (1 - rr))
        pm.Binomial("control", n=PATIENTS["control"], p=control_risk, observed=DEATHS["control"])
        pm.Binomial("ecmo", n=PATIENTS["ecmo"], p=control_risk * rr, observed=DEATHS["ecmo"])
    return eolia


# The paper's Tables 1 to 3, in the order of PRIORS: any median and 95% interval, then % past each threshold.
THRESHOLDS = {"rr": (1, 0.9, 0.8, 0.67), "arr": (2, 4, 6, 8, 10, 20)}
PUBLISHED = {
    "prior": ["50 50 49 49", "95 89 77 58", "95 83 57 24", "50 33 18 7", "50 24 7 1"],
    "rr": [
        "0.78 0.56 1.04  96 85 60 18",
        "0.74 0.57 0.95  99 94 73 22",
        "0.78 0.63 0.96  99 91 61 8",
        "0.84 0.64 1.07  93 73 39 5",
        "0.88 0.71 1.09  88 58 18 0",
    ],
    "arr": [
        "10.6 -1.8 20.0  92 86 78 67 53 2",
        "12.0 2.1 19.9  98 95 89 79 65 2",
        "10.4 2.0 17.2  97 93 85 71 51 0",
        "7.8 -3.4 16.5  86 76 62 47 30 0",
        "5.6 4.1 13.3  78 63 45 26 13 0",
    ],
}
# Misprints, by table, row and column, with the right values. Table 1's last column fits a threshold near 0.70.
MISPRINTS = {("rr", 0, 0): "0.77", ("arr", 4, 1): "-4.1"}
MISPRINTS |= {("prior", row, 3): right for row, right in enumerate(["50", "16", "5", "0"], start=1)}
# Printed rounding plus the paper's Monte Carlo error, which it does not state: on estimates, and on percentages.
TOLERANCES = {"prior": (0, 1.5), "rr": (0.015, 1.5), "arr": (0.015 * BASELINE, 2.5)}
FINGERPRINT = -320.53538016  # of the five models as published; after an edit, those checks are skipped


def compare(table: str, prior: str, law: cb.Distribution, exact: cb.Distribution) -> tuple[list[Any], list[cb.Check]]:
    """Our row of one of the paper's tables above the printed row, and a check of each cell by the exact law."""
    name, side, sign = ("arr", "above", "≥") if table == "arr" else ("rr", "below", "<")
    events = {f"{name.upper()} {sign} {x}": {side: x} for x in THRESHOLDS[name]}
    ends = {} if table == "prior" else {"median": 0.5, "lower": 0.025, "upper": 0.975}
    ours = {end: law.ppf(p) for end, p in ends.items()} | {key: law.probability(**at) for key, at in events.items()}
    rows, checks, row = [{"prior": prior, "source": "ours", **ours}], [], list(PRIORS).index(prior)
    for line in PUBLISHED[table][row : row + 1]:
        rows.append({"prior": prior, "source": "JAMA"})
        for column, (key, text) in enumerate(zip(ours, line.split(), strict=True)):
            right = MISPRINTS.get((table, row, column))
            value = exact.ppf(ends[key]) if key in ends else 100 * exact.probability(**events[key]).value
            tolerance = TOLERANCES[table][key in events]
            label = f"{prior}: {'prior ' if table == 'prior' else ''}{key if key in events else f'{name} {key}'}"
            checks.append(
                cb.published.printed(label, value, text, "JAMA 2018;320:2251.", right=right, within=tolerance)
            )
            rows[1][key] = text + ("%" if key in events else "") + ("*" if right else "")
    return rows, checks


def side_by_side(name: str, rows: list[Any], misprint: str = "") -> cb.Table:
    """Lay those rows out like the paper."""
    columns: dict[str, Any] = {"Prior": lambda row: row["prior"] if row["source"] == "ours" else "", "": "source"}
    if "median" in rows[0]:
        write: Any = {"ours": cb.interval_cell(), "JAMA": "{median} ({lower} to {upper})".format_map}
        columns["Median (95% equal-tailed)"] = lambda row: write[row["source"]](row)
    caption = f"A star marks a misprint: {misprint}" if "*" in str(rows) else ""
    return cb.Table(name, caption, rows, columns | {key: key for key in rows[0] if " " in key})


# The earlier studies behind the paper's data-derived priors: deaths and patients on ECMO, then on control. The
# paper prints neither these counts (from Munshi et al., Ann Am Thorac Soc 2014;11:802) nor its hyperpriors.
EARLIER = {"Peek 2009": (25, 68, 44, 90), "Noah 2011": (18, 75, 38, 75), "Pham 2013": (35, 98, 54, 98)}
DERIVED = {1: "0.71 0.55 0.94  99 96 83", 0.5: "0.73 0.56 0.96  99 94 77", 0.25: "0.74 0.56 0.98  98 92 72"}


def data_derived() -> cb.Section:
    """A reconstruction: EOLIA's own effect in a random-effects meta-analysis, with the earlier studies weighted."""
    ours = [count for arm in ("ecmo", "control") for count in (DEATHS[arm], PATIENTS[arm])]
    log_rr, se, _ = cb.effects.log_risk_ratio(*np.transpose([ours, *EARLIER.values()]))
    priors = cb.priors.Normal(0, 10), cb.normal_linear.OnPrecision(cb.priors.Gamma(0.001, 0.001))
    rows: list[Any] = []
    for weight, line in DERIVED.items():
        law = cb.Mapped.exp(cb.normal_linear.fit(log_rr, np.r_[se[0], se[1:] / weight**0.5], *priors)["theta[0]"])
        row: dict[str, Any] = dict(zip(("median", "lower", "upper"), law.ppf([0.5, 0.025, 0.975]), strict=True))
        row |= {f"RR < {x}": law.probability(below=x) for x in (1, 0.9, 0.8)}
        printed = {key: text + "%" * (" " in key) for key, text in zip(row, line.split(), strict=True)}
        name = {"prior": f"Earlier studies weighted {weight:.0%}"}
        rows += [name | {"source": "ours"} | row, name | {"source": "JAMA"} | printed]
    caveat = "A reconstruction, and so not checked: the paper gives neither its counts nor its hyperpriors."
    return cb.Section("Data-derived priors", [caveat, side_by_side("data_derived", rows)])


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit the model under each prior with three engines, and compare with the paper."""
    settings = cb.Settings(**options)
    rows: dict[str, list[Any]] = {table: [] for table in PUBLISHED}
    fits: list[cb.Posterior] = []
    models, panels, checks, published = [], [], [], []
    for prior, (median, sd) in PRIORS.items():
        models.append(model(median, sd))
        engines, _ = cb.run_engines(models[-1], settings.seed)
        fit, exact = engines["NUTS"], engines.get("integration", engines["NUTS"])
        checks += [check.about(prior) for check in cb.agreement(engines, ["control_risk", "rr"])]
        stated = cb.prior_of(models[-1], "log_rr")
        for table in rows:
            laws = [cb.Mapped.exp(stated)] * 2 if table == "prior" else [fit[table], exact[table]]
            more_rows, more_checks = compare(table, prior, *laws)
            rows[table] += more_rows
            published += more_checks
        axis = cb.plots.Axis("Relative risk of death", log=True, limits=(0.35, 1.9))
        panels.append(cb.blocks.updating_panel(stated, exact["log_rr"], axis, prior, rules=[1]))
        if not fits:
            agreed, methods = cb.engines_table(engines, ["rr"], settings), [each.method for each in engines.values()]
        fits.append(fit)

    published = cb.published.if_unchanged(published, FINGERPRINT, *models, np.array(BASELINE))
    if edited := published[0].status == "skip":
        rows = {table: [row for row in rows[table] if row["source"] == "ours"] for table in rows}
    estimates = {name: fits[0].summary(name, settings.level, settings.interval) for name in ("rr", "arr")}
    benefit = sorted((fit.probability("rr", below=1) for fit in fits), key=float)
    counts = " and ".join(f"{DEATHS[arm]} of {PATIENTS[arm]}" for arm in ("ecmo", "control"))
    figure = cb.Figure("priors", "Each prior and its posterior.", lambda: cb.plots.Plot(panels, columns=3, height=2.1))
    return cb.Report(
        "EOLIA: ECMO for very severe ARDS",
        f"The probability that ECMO lowers 60-day mortality is {benefit[0]} to {benefit[-1]}, depending on the prior. "
        f"Under the first prior the relative risk is {estimates['rr']}.",
        [
            cb.Section("Relative risk (RR)", [
                f"Deaths on ECMO and on control: {counts}. Ours is from NUTS; JAMA is Goligher et al. 2018.",
                side_by_side("rr", rows["rr"], "the paper's own ARR of 10.6 gives 0.77."), figure]),
            *([] if edited else [data_derived()]),
            cb.Section(f"Absolute risk reduction (ARR), in points from a mortality of {BASELINE}%", [
                side_by_side("arr", rows["arr"], "a minus sign is missing.")]),
            cb.Section("Priors, before the data", [
                " ".join(f"{name}: median {m:g}, and sd {sd:g} on log RR." for name, (m, sd) in PRIORS.items()),
                "The percentages are for the priors as stated. The model also rules out a risk above 1, "
                "which makes the minimally informative prior's real P(RR < 1) far higher than 50%.",
                side_by_side("priors", rows["prior"], "these fit a threshold near 0.70.")], detail=True),
            cb.Section("Model, and the engines under the first prior", [cb.Code.of(model), agreed], detail=True),
            cb.diagnostics.diagnostics_section(fits[0], ["rr", "control_risk"]),
        ],
        settings,
        " ".join(methods),
        estimates,
        cb.blocks.either_side("rr", fits[0]["rr"], THRESHOLDS["rr"]),
        checks=[*checks, *published],
        posterior=fits[0],
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
