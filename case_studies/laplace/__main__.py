import clinbayes as cb
from case_studies.laplace import run

cb.main(run)
