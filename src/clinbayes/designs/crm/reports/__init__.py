"""Dose finding by the continual reassessment method: conduct, pathways, skeletons and operating characteristics."""

from clinbayes.designs.crm.reports.conduct import crm_next
from clinbayes.designs.crm.reports.simulate import crm_simulate
from clinbayes.designs.crm.reports.skeleton import crm_skeleton
from clinbayes.designs.crm.reports.tree import crm_pathways

__all__ = ["crm_next", "crm_pathways", "crm_simulate", "crm_skeleton"]
