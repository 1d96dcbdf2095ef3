"""What an analyst would write without clinbayes: rates by unit from a file, with Bambi's defaults."""

import sys

import arviz as az
import bambi as bmb
import pandas as pd

data = pd.read_csv(sys.argv[1])
draws = bmb.Model("p(events, total) ~ 1 + (1|unit)", data, family="binomial").fit(
    chains=4, random_seed=1, progressbar=False
)
print(az.summary(draws, ci_prob=0.95))
