import clinbayes as cb
from case_studies.monte_carlo import run

cb.main(run)
