import clinbayes as cb
from case_studies.vaccine import run

cb.main(run)
