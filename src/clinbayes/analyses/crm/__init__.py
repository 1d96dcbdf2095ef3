"""Dose finding by the continual reassessment method: conduct, pathways, skeletons and operating characteristics."""

from clinbayes.analyses.crm.conduct import crm_next
from clinbayes.analyses.crm.simulate import crm_simulate
from clinbayes.analyses.crm.skeleton import crm_skeleton
from clinbayes.analyses.crm.tree import crm_pathways

__all__ = ["crm_next", "crm_pathways", "crm_simulate", "crm_skeleton"]
