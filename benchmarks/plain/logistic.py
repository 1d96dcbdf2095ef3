"""What an analyst would write without clinbayes: Bambi's logistic regression on a file of patients."""

import sys

import arviz as az
import bambi as bmb
import pandas as pd

draws = bmb.Model(sys.argv[2], pd.read_csv(sys.argv[1]), family="bernoulli").fit(
    chains=4, random_seed=1, progressbar=False
)
print(az.summary(draws, ci_prob=0.95))
