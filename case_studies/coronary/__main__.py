import clinbayes as cb
from case_studies.coronary import run

cb.main(run)
