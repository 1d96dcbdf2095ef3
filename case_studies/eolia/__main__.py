import clinbayes as cb
from case_studies.eolia import run

cb.main(run)
