import clinbayes as cb
from case_studies.surgical import run

cb.main(run)
