"""Time to an event by arm: Cox's proportional hazards, which leaves the baseline hazard free."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what its columns hold. The control is listed first, and relapse is 0 if censored.
FILE = Path(__file__).with_name("leuk.csv")
COLUMNS = {"arm": ["placebo", "6-MP"], "weeks": "positive", "relapse": "binary"}


def risk_sets(data: Any) -> tuple[Any, Any, Any]:  # the event times, and by time and arm those at risk and the events
    arms, time, event = pd.get_dummies(data.arm, dtype=int), data.weeks.to_numpy(), data.relapse.to_numpy() == 1
    times = np.unique(time[event])[:, None]
    return times.ravel(), (time >= times) @ arms.to_numpy(), ((time == times) & event) @ arms.to_numpy()


def model(data: Any) -> pm.Model:  # EDIT: the prior and the model.
    _, at_risk, events = risk_sets(data)
    with pm.Model(coords={"treatment": data.arm.cat.categories[1:]}) as cox:
        log_hr = pm.Normal("log_hr", 0, sigma=2, dims="treatment")
        hazard = at_risk * pm.math.exp(pm.math.concatenate([[0], log_hr]))
        # Given a time's events, the arms that they fall in do not depend on the baseline. Ties follow Breslow's rule.
        pm.Multinomial("events", events.sum(axis=1), hazard / hazard.sum(axis=1, keepdims=True), observed=events)
    return cox


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"exp(log_hr)": "Hazard ratio"},
        thresholds={"exp(log_hr)": [1, 0.8]},
        title=title or f"Cox regression: {' and '.join(COLUMNS['arm'][1:])} against {COLUMNS['arm'][0]}",
        question=f"How does the hazard compare with that on {COLUMNS['arm'][0]}?",
        code=[risk_sets, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
