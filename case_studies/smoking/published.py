"""The published numbers for this network, beside ours. All are from samplers, so each has a tolerance."""

import clinbayes as cb

TSD = "Technical Support Document 4, as quoted in multinma 0.8.0's tests."
VIGNETTE = "multinma 0.8.0, smoking cessation vignette (4,000 draws)."
GEMTC = "Our run of mtc.nodesplit in gemtc 1.0.2, under the same priors (80,000 draws)."
A, B, C, D = "No intervention", "Self-help", "Individual counselling", "Group counselling"

# Log odds ratios: the mean, the SD and the 95% limits.
KEYS = {"mean": 0.03, "sd": 0.02, "lower": 0.05, "upper": 0.05}
CONTRASTS = {
    (B, A): ("0.49", "0.40", "-0.29", "1.31"),
    (C, A): ("0.84", "0.24", "0.39", "1.34"),
    (D, A): ("1.10", "0.44", "0.26", "2.00"),
    (C, B): ("0.35", "0.41", "-0.46", "1.18"),
    (D, B): ("0.61", "0.49", "-0.34", "1.59"),
    (D, C): ("0.26", "0.41", "-0.55", "1.09"),
}
TAU = {"median": "0.82", "sd": "0.19", "lower": "0.55", "upper": "1.27"}
# Programs differ by about 1.5 in the effective number of parameters, and so in DIC.
FIT = {"residual_deviance": ("54.0", 0.5), "pd": ("45.0", 1.5), "dic": ("99.0", 1.5)}
RANKS = {A: ("3.89", "0.00"), B: ("2.80", "0.06"), C: ("1.94", "0.23"), D: ("1.36", "0.71")}  # mean, and P(best)
# Direct and indirect means. gemtc, like us, takes both arms out of a three-arm trial. multinma takes out only one.
SPLITS = {
    (B, A): ("0.34", "0.71"),
    (C, A): ("0.83", "1.05"),
    (D, A): ("1.44", "1.09"),
    (B, C): ("0.08", "-0.63"),
    (D, B): ("0.66", "0.59"),
    (D, C): ("-0.09", "1.76"),
}


def of_posterior(posterior: cb.Posterior) -> list[cb.Check]:
    """The means of the effects against no intervention, and tau's median."""
    table = {f"d[{name}]": (texts[0], 0.005) for (name, against), texts in CONTRASTS.items() if against == A}
    tau = cb.published.printed("tau: median", posterior.summary("tau").median, TAU["median"], TSD, within=0.03)
    return [*cb.published.means(posterior, table, TSD), tau]


def of_report(report: cb.Report) -> list[cb.Check]:
    """Every contrast, tau, the fit, the ranks and the node splits."""
    printed, tables = cb.published.printed, report.tables
    league, splits = (tables[name].set_index(["treatment", "comparator"]) for name in ("league", "splits"))
    ranks = tables["ranks"].set_index("treatment")
    checks = [
        printed(f"{' against '.join(pair)}: {key}", league.loc[pair, key], text, TSD, within=within)
        for pair, texts in CONTRASTS.items()
        for (key, within), text in zip(KEYS.items(), texts, strict=True)
        if key in ("mean", "sd") or report.settings.label == cb.Settings().label
    ]
    tau = report.posterior.summary("tau").row() if report.posterior else {}
    checks += [printed(f"tau: {key}", tau[key] or 0, text, TSD, within=0.03) for key, text in TAU.items()]
    checks += [printed(key, report.values[key], text, TSD, within=within) for key, (text, within) in FIT.items()]
    for name, (mean, best) in RANKS.items():
        checks.append(printed(f"{name}: mean rank", ranks.mean_rank[name], mean, VIGNETTE, within=0.05))
        checks.append(printed(f"{name}: P(best)", ranks.p_best[name], best, VIGNETTE, within=0.03))
    for pair, texts in SPLITS.items():
        for source, text in zip(("direct", "indirect"), texts, strict=True):
            found = splits.loc[pair, f"{source}_mean"]
            checks.append(printed(f"{' against '.join(pair)}: {source}", found, text, GEMTC, within=0.06))
    return checks
