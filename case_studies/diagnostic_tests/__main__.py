import clinbayes as cb
from case_studies.diagnostic_tests import run

cb.main(run)
