"""What every regression of a randomised trial's patients shares: its terms, its fit, subgroups and missing outcomes."""

from clinbayes.workflow.randomised.missing import Margin, missing_section
from clinbayes.workflow.randomised.regression import TrialRegression
from clinbayes.workflow.randomised.subgroups import SubgroupMeasure, subgroups_section

__all__ = ["Margin", "SubgroupMeasure", "TrialRegression", "missing_section", "subgroups_section"]
