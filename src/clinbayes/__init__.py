"""Bayesian analyses for clinical research, as PyMC templates that check themselves."""
