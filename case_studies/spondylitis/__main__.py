import clinbayes as cb
from case_studies.spondylitis import run

cb.main(run)
