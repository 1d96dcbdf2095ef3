"""Conditional independence: two coins, then six risk factors for coronary disease.

The table counts 1,841 men (Reinis et al. 1981, analysed by Edwards and Havranek, Biometrika 1985;72:339).
Both examples are from Green, Bayesian Modelling B (lecture slides, 2006).
"""

from itertools import combinations
from typing import Any, Unpack

import numpy as np
import pymc as pm

import clinbayes as cb

FACTORS = {
    "A": "smoking",
    "B": "mental work",
    "C": "physical work",
    "D": "blood pressure",
    "E": "lipoprotein ratio",
    "F": "family history",
}
# Each factor is no, then yes; A changes fastest.
COUNTS = np.reshape([
    44, 40, 112, 67, 129, 145, 12, 23, 35, 12, 80, 33, 109, 67, 7, 9,
    23, 32, 70, 66, 50, 80, 7, 13, 24, 25, 73, 57, 51, 63, 7, 16,
    5, 7, 21, 9, 9, 17, 1, 4, 4, 3, 11, 8, 14, 17, 5, 2,
    7, 3, 14, 14, 9, 16, 2, 3, 4, 0, 13, 11, 5, 14, 4, 4,
], (2,) * 6, order="F")  # fmt: skip
PRIOR_WEIGHT = 1  # men, spread over the cells

# The five best decomposable graphs, by their cliques, with unnormalised log posterior probabilities.
SOURCE = "Friedlander, arXiv 1612.05501."
PUBLISHED = {
    "ACE BC DE F": 5271.975,
    "ACE ADE BC F": 5271.103,
    "ACE AD BC F": 5271.077,
    "AC BC BE DE F": 5270.549,
    "ACE BC BF DE": 5270.394,
}
FINGERPRINT = 1184.24303259  # of the data as published; after an edit, the published checks are skipped


def coins(heads: int = 10) -> pm.Model:
    """One of two coins, biased 0.8 or 0.2, is picked at random and gives ``heads`` in ten tosses."""
    with pm.Model() as pocket:
        chance = pm.Deterministic("chance", 0.2 + 0.6 * pm.Bernoulli("coin", 0.5))
        pm.Binomial("ten_tosses", 10, chance, observed=heads)
        pm.Bernoulli("next_toss", chance)
    return pocket


def model(cliques: list[tuple[str, ...]]) -> pm.Model:
    """The log-linear model of a graph: a term for every subset of every clique, with levels coded -1 and 1."""
    terms = sorted({"".join(term) for clique in cliques for size in range(1, 7) for term in combinations(clique, size)})
    signs = dict(zip(FACTORS, 2.0 * np.indices(COUNTS.shape).reshape(len(FACTORS), -1) - 1, strict=True))
    design = np.array([np.prod([signs[factor] for factor in term], axis=0) for term in terms]).T
    with pm.Model(coords={"term": terms}) as log_linear:
        level, effect = pm.Normal("level", 0, 10), pm.Normal("effect", 0, 2, dims="term")
        pm.Poisson("count", pm.math.exp(level + (design * effect).sum(axis=1)), observed=COUNTS.ravel())
    return log_linear


def two_coins() -> tuple[cb.Section, list[cb.Check]]:
    """Tosses are dependent until the coin is known, and their order never matters."""
    graph, chances = cb.graphs.dag(coins()), np.array([0.2, 0.8])

    def probability(tosses: str) -> float:
        return float(np.mean(chances ** tosses.count("H") * (1 - chances) ** tosses.count("T")))

    exact, fitted = probability("H" * 11) / probability("H" * 10), cb.integrate(coins(), tolerance=1e-3)
    found = fitted.probability("next_toss", above=0.5)
    answers = ["yes" if graph.independent("ten_tosses", "next_toss", given) else "no" for given in ((), "coin")]
    text = (
        f"A coin biased 0.8 or 0.2 is picked at random. A first toss is a head with probability {probability('H'):g}, "
        f"but after ten heads the next is one with probability {exact:.7f}. Is it independent of those ten? By the "
        f"graph: {answers[0]}; given the coin: {answers[1]}. The tosses are exchangeable: HHT, HTH and THH have "
        f"probabilities {cb.text.listing(f'{probability(order):g}' for order in ('HHT', 'HTH', 'THH'))}."
    )
    check = cb.Check.close("two coins: the PyMC model's next toss", found.value, exact, 4 * found.error, "Bayes' rule.")
    return cb.Section("Two coins", [text, cb.graphs.dag_figure(graph, "coins")]), [check]


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Rank every decomposable graph, and fit the best."""
    settings = cb.Settings(**options)
    ranking = cb.graphs.rank_decomposable(COUNTS, list(FACTORS), PRIOR_WEIGHT)
    rows: list[dict[str, Any]] = []
    for rank, probability in enumerate(ranking.probabilities[:5]):
        name = " ".join(map("".join, cb.graphs.cliques(ranking.graph(rank))))
        printed = PUBLISHED.get(name, np.nan) - max(PUBLISHED.values())
        gap = ranking.log_evidence[rank] - ranking.log_evidence[0]
        rows.append({"cliques": name, "probability": probability, "log_bf": gap, "published": printed})
    # Each published difference is of two numbers rounded to 0.001.
    published = [cb.Check.close(row["cliques"], row["log_bf"], row["published"], 0.001, SOURCE) for row in rows]
    published = cb.published.if_unchanged(published, FINGERPRINT, np.append(COUNTS, PRIOR_WEIGHT))

    best, joined = ranking.graph(), ranking.edge_probabilities()
    log_linear = model(cb.graphs.cliques(best))
    engines, _ = cb.run_engines(log_linear, settings.seed)
    fit = engines["NUTS"]
    effects = {name: fit.summary(name, settings.level, settings.interval) for name in fit.names("effect")}
    pocket, checks = two_coins()

    ordered = sorted(joined, key=joined.__getitem__, reverse=True)
    edges = [{"edge": "".join(pair), "probability": cb.Probability(joined[pair], resolution=0.001)} for pair in ordered]
    likely = [(*pair, {"weight": p}) for pair, p in joined.items() if p > 0.05]
    names = {letter: f"{letter}: {name}" for letter, name in FACTORS.items()}
    headings = ["Cliques", "Probability", "Log Bayes factor against the best", "Published"]
    graphs: list[Any] = [
        "; ".join(names.values()) + ".",
        cb.Table("graphs", "The best five.", rows, dict(zip(headings, rows[0], strict=True))),
        cb.graphs.graph_figure(best, "best", "The most probable graph.", names),
        "The best graph says: " + "; ".join(cb.graphs.markov_statements(best)["local"]) + ".",
        cb.Table("edges", "Averaged over all graphs.", edges, {"Edge": "edge", "Probability": "probability"}),
        cb.graphs.graph_figure(likely, "edges", "Edges with a posterior probability above 0.05.", names),
    ]
    coding = "Levels are coded -1 and 1, so four times a two-factor effect is a log odds ratio, given the others."
    return cb.Report(
        "Coronary risk factors",
        f"Of {len(ranking.edges):,} decomposable graphs, the most probable has the cliques {rows[0]['cliques']}, with "
        f"probability {rows[0]['probability']:.0%}.",
        [
            pocket,
            cb.Section("Six risk factors", graphs),
            cb.Section("The best graph as a log-linear model", [coding, cb.blocks.estimates_table(effects)]),
            cb.Section("Models", [cb.Code.of(coins), cb.Code.of(model)], detail=True),
            cb.diagnostics.diagnostics_section(fit),
        ],
        settings,
        f"Exact marginal likelihoods, with a hyper-Dirichlet prior of weight {PRIOR_WEIGHT}. {fit.method}",
        effects,
        checks=[*checks, *published, *cb.agreement(engines, ["level", "effect"])],
        posterior=fit,
    )


if __name__ == "__main__":
    cb.main(run)
