import clinbayes as cb
from case_studies.adaptive_trial import run

cb.main(run)
