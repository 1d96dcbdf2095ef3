"""Any model: `analyse`"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import Row, cold, whole_process

FORMULA = "event ~ arm + age + sex + risk"
SCRIPT = """
import sys, bambi as bmb, pandas as pd, clinbayes as cb
report = cb.analyse(bmb.Model(sys.argv[2], pd.read_csv(sys.argv[1]), family="bernoulli"))
print(report)
for path in sys.argv[3:]:
    report.save_html(path)
assert report.ok
"""


def patients(size):
    rng = np.random.default_rng(size)
    treated, male, age, risk = (
        rng.random(size) < 0.5,
        rng.random(size) < 0.2,
        *rng.normal([45, 2.4], [13, 1], (size, 2)).T,
    )
    event = rng.random(size) < expit(-2.5 - 0.7 * treated - 0.005 * age + 0.45 * risk)
    arm, sex = np.where(treated, "drug", "placebo"), np.where(male, "male", "female")
    return pd.DataFrame({"event": 1 * event, "arm": arm, "age": age.round(), "sex": sex, "risk": risk.round(1)})


def measure():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "patients.csv")
        ours = [sys.executable, "-c", SCRIPT, path, FORMULA]
        plain = [sys.executable, "-m", "benchmarks.plain.logistic", path, FORMULA]
        job = "Logistic regression, 600 patients"
        patients(600).to_csv(path, index=False)
        ours_cold, plain_cold = np.median([[cold(ours), cold(plain)] for _ in range(3)], axis=0)
        yield Row(f"{job}, empty compile cache", *ours_cold, "plain Bambi", plain_cold[0], 3)
        warm = whole_process(plain)[0]
        yield Row(f"{job}, warm", *whole_process(ours), "plain Bambi", warm, 1)
        yield Row("The same with the HTML report", *whole_process([*ours, Path(folder, "report.html")]))
        patients(6000).to_csv(path, index=False)
        yield Row("6,000 patients, warm", *whole_process(ours), "plain Bambi", whole_process(plain, 1)[0], 1)
