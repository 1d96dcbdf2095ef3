import clinbayes as cb
from case_studies.crm import run

cb.main(run)
