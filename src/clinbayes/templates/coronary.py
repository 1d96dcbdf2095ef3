"""A log-linear model of a table that counts people by several yes-or-no factors."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds. Every factor must have two levels.
FILE = Path(__file__).with_name("coronary.csv")
FACTORS = ["smoking", "mental", "physical", "pressure", "lipoprotein", "family"]
COLUMNS = {factor: ["no", "yes"] for factor in FACTORS} | {"men": "count"}
# EDIT: the sets of factors that interact. Factors that share no set are taken as independent, given the others.
CLIQUES = [["smoking", "physical", "lipoprotein"], ["mental", "physical"], ["pressure", "lipoprotein"], ["family"]]


def model(data: Any, cliques: Any = CLIQUES) -> pm.Model:  # EDIT: the priors and the model.
    cells = data.groupby(list(data.select_dtypes("category")), observed=False).men.sum().reset_index()
    signs = {name: 2.0 * cells[name].cat.codes - 1 for name in cells.select_dtypes("category")}
    terms = [(name,) for name in signs]
    for clique in cliques:
        terms += [term for size in range(2, len(clique) + 1) for term in combinations(sorted(clique), size)]
    design = {":".join(term): np.prod([signs[name] for name in term], axis=0) for term in sorted(terms)}
    is_pair = np.array([term.count(":") == 1 for term in design])
    with pm.Model(coords={"term": list(design), "pair": np.array(list(design))[is_pair]}) as log_linear:
        level, effect = pm.Normal("level", 0, sigma=10), pm.Normal("effect", 0, sigma=2, dims="term")
        # Levels are coded -1 and 1, so this is the geometric mean of a pair's odds ratios over the other factors.
        pm.Deterministic("odds_ratio", pm.math.exp(4 * effect[is_pair]), dims="pair")
        x = pm.Data("design", np.column_stack(list(design.values())))
        pm.Poisson("count", pm.math.exp(level + x @ effect), observed=cells.men)
    return log_linear


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"odds_ratio": "Mean odds ratio"},
        thresholds={"odds_ratio": 1},
        title=title or "Associations between pairs of factors, given the others",
        question="Which factors are associated, given the others?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
