"""What an analyst would write without clinbayes: Bambi's cumulative model on a file of patients."""

import sys

import arviz as az
import bambi as bmb
import pandas as pd

rows = pd.read_csv(sys.argv[1])
rows["outcome"] = pd.Categorical(rows["outcome"], ordered=True)
draws = bmb.Model(sys.argv[2], rows, family="cumulative").fit(chains=4, random_seed=1, progressbar=False)
print(az.summary(draws, var_names=["arm"], ci_prob=0.95))
