"""Priors: one object that prints, parses, summarises itself and enters a PyMC model."""

from clinbayes.priors.families import (
    Beta,
    Cauchy,
    Exponential,
    Gamma,
    Half,
    HalfCauchy,
    HalfNormal,
    HalfT,
    LogNormal,
    Normal,
    Prior,
    StudentT,
    Uniform,
)
from clinbayes.priors.mixture import Mixture
from clinbayes.priors.parse import PriorLike, as_prior

__all__ = [
    "Beta",
    "Cauchy",
    "Exponential",
    "Gamma",
    "Half",
    "HalfCauchy",
    "HalfNormal",
    "HalfT",
    "LogNormal",
    "Mixture",
    "Normal",
    "Prior",
    "PriorLike",
    "StudentT",
    "Uniform",
    "as_prior",
]
