import clinbayes as cb
from case_studies.meta_analysis import run

cb.main(run)
