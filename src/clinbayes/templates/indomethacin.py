"""A binary outcome adjusted for covariates: risks, difference and ratio, standardised over the trial's patients."""

from pathlib import Path
from typing import Any

import bambi as bmb
import pymc as pm
from scipy.sparse import coo_array

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds. The control is listed first.
FILE, ARMS = Path(__file__).with_name("indomethacin.csv"), ["placebo", "indomethacin"]
COLUMNS = {"pancreatitis": "binary", "arm": ARMS, "age": "number", "sex": "label", "risk": "number", "site": "label"}
# EDIT: the formula, which may have interactions or (1|site), and the priors. Bambi scales the others to the data.
FORMULA, SITE_SD = "pancreatitis ~ arm + age + sex + risk", bmb.Prior("HalfNormal", sigma=1)
PRIORS = {"arm": bmb.Prior("Normal", mu=0, sigma=2), "group_specific": bmb.Prior("Normal", mu=0, sigma=SITE_SD)}


def model(data: Any, formula: str = FORMULA, priors: Any = PRIORS) -> pm.Model:
    regression = bmb.Model(formula, data, family="bernoulli", priors=priors)
    regression.build()
    design, trial = regression.conditional_parameters["p"].design, regression.backend.model

    def mean_risk(arm: str) -> Any:  # with every patient moved to this arm
        log_odds = pm.math.logit(trial["p"])
        for actual in filter(None, (design.common, design.group)):
            moved, terms = actual.evaluate_new_data(data.assign(arm=arm)), [x for x in actual.terms if "arm" in x]
            log_odds += sum(coo_array(moved[x] - actual[x]).toarray() @ trial[x].ravel() for x in terms)
        return pm.math.invlogit(log_odds).mean()

    trial.add_coord("allocated", ARMS)
    with trial:
        control, treated = pm.Deterministic("mean_risk", pm.math.stack([*map(mean_risk, ARMS)]), dims="allocated")
        pm.Deterministic("rd", treated - control)
        pm.Deterministic("or", pm.Deterministic("rr", treated / control) * (1 - control) / (1 - treated))
    return trial


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"rr": "Risk ratio", "rd": "Risk difference", "mean_risk": "Risk", "or": "Marginal odds ratio"},
        thresholds={"rr": [1, 0.8]},
        title=title or f"Standardised risks: {ARMS[1]} against {ARMS[0]}",
        question=f"Does {ARMS[1]} lower the risk, for patients like those in the trial?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
