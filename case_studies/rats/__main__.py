import clinbayes as cb
from case_studies.rats import run

cb.main(run)
